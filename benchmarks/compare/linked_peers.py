"""The tools that people use on linked tables today, each on one thread.

featuretools and Khiops pin other library versions, so they run in environments of their own:
`PYTHON -m benchmarks.compare.linked_peers PEER SET` prints the seconds and the score on the set's first fold.
"""

import os
import sys
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.suite.linked_sets import LinkedTask, public

SCORED_BY_AUC = ("accidents", "berka_loans")


def score(task: LinkedTask, truth: np.ndarray, classes: np.ndarray, probabilities: np.ndarray) -> float:
    """Accuracy in percent; AUC for the two sets with a rare class."""
    if task.name in SCORED_BY_AUC:
        return 100 * roc_auc_score(truth, probabilities[:, 1])
    return 100 * np.mean(classes[probabilities.argmax(axis=1)].astype(str) == truth.astype(str))


def as_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Dates as days, and categories as one column for each level."""
    days = {name: (frame[name] - pd.Timestamp(0)).dt.days for name in frame.select_dtypes("datetime")}
    return pd.get_dummies(frame.assign(**days), dtype=float) if len(frame.columns) else frame


def group_by(task: LinkedTask) -> np.ndarray:
    """Counts of rows and levels, and five functions of each number. No set has rows past its cutoff."""
    parts = [as_numbers(task.main.set_index("id"))]
    for _, frame, key, _ in task.links:
        levels = frame.select_dtypes("category").columns
        numbers = as_numbers(frame.drop(columns=levels)).groupby(key)
        parts.append(numbers.size())
        if len(frame.columns) > len(levels) + 1:
            parts.append(numbers.agg(["mean", "min", "max", "std", "sum"]))
        if len(levels):
            parts.append(as_numbers(frame[[key, *levels]]).groupby(key).sum())
    return np.column_stack([part.reindex(task.main["id"]).to_numpy(float) for part in parts])


def run_featuretools(task: LinkedTask, train: np.ndarray, test: np.ndarray) -> tuple[float, float]:
    """Its default primitives on the training rows, then a forest of 100 trees."""
    import featuretools

    def entities(rows: np.ndarray) -> featuretools.EntitySet:
        part = task.subset(rows)
        result = featuretools.EntitySet().add_dataframe(part.main, "main", index="id")
        for name, frame, key, _ in part.links:
            result.add_dataframe(frame, name, index="row", make_index=True)
            result.add_relationship("main", "id", name, key)
        return result

    def matrix(frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
        return pd.get_dummies(frame.loc[task.main["id"].to_numpy()[rows]]).astype(float)

    start = time.perf_counter()
    found, features = featuretools.dfs(entityset=entities(train), target_dataframe_name="main")
    columns = matrix(found, train)
    forest = RandomForestClassifier(random_state=0).fit(columns.to_numpy(), task.y[train])
    seconds = time.perf_counter() - start
    new = matrix(featuretools.calculate_feature_matrix(features, entities(test)), test)
    probabilities = forest.predict_proba(new.reindex(columns=columns.columns, fill_value=0).to_numpy())
    return seconds, score(task, task.y[test], forest.classes_, probabilities)


def run_khiops(task: LinkedTask, train: np.ndarray, test: np.ndarray) -> tuple[float, float]:
    """Its defaults: 1,000 constructed features and 10 trees."""
    os.environ["KHIOPS_PROC_NUMBER"] = "1"
    from khiops.sklearn import KhiopsClassifier

    def tables(rows: np.ndarray) -> dict:
        part = task.subset(rows)
        children = {name: (frame.rename(columns={key: "id"}), ["id"]) for name, frame, key, _ in part.links}
        return {"main_table": (part.main, ["id"]), "additional_data_tables": children}

    known, start = tables(train), time.perf_counter()
    model = KhiopsClassifier().fit(known, pd.Series(task.y[train], name="target"))
    seconds = time.perf_counter() - start
    return seconds, score(task, task.y[test], model.classes_, model.predict_proba(tables(test)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer, task = {"featuretools": run_featuretools, "khiops": run_khiops}[sys.argv[1]], public(sys.argv[2])
    print(*peer(task, *task.folds(0)[0]))
