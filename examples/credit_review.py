"""Take a credit model from fitting, through review, to SQL and ONNX.

    python examples/credit_review.py [FOLDER]

The plots and exports go to FOLDER, or to a new temporary one. It needs pandas, matplotlib, onnx and
onnxruntime.
"""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import treecore_py as tc

NEVER, UNKNOWN = -7, -8  # the bureau's codes for months_since_arrears
KNOWLEDGE = {
    "monotone_constraints": {
        "income": -1,
        "late_payments": +1,
        "utilisation": +1,
        "months_since_arrears": -1,
    },
    "missing_values": {"months_since_arrears": [NEVER, UNKNOWN]},
    "class_order": ["repaid", "default"],
}


def credit_table(rows: int = 20_000) -> tuple[pd.DataFrame, pd.Series]:
    """Generated loans, with text, gaps and special codes, and how each ended."""
    rng = np.random.default_rng(0)
    history = rng.choice([0, NEVER, UNKNOWN], rows, p=[0.4, 0.5, 0.1])
    loans = pd.DataFrame(
        {
            "income": rng.lognormal(10.7, 0.45, rows).round(-3),
            "late_payments": rng.poisson(0.7, rows),
            "utilisation": rng.beta(2, 3, rows).round(2),
            "months_since_arrears": np.where(history, history, rng.integers(1, 73, rows)),
            "purpose": rng.choice(["business", "car", "debts", "home", "study"], rows),
        }
    )
    risk = (
        -2.3
        - 1.3 * np.log(loans["income"] / 44_000)
        + 0.7 * loans["late_payments"]
        + 5 * np.maximum(loans["utilisation"] - 0.4, 0)
        + 0.9 * loans["purpose"].isin(["business", "debts"])
        + np.select(
            [history == NEVER, history == UNKNOWN],
            [-0.8, 0.7],
            2.5 * np.exp(-loans["months_since_arrears"] / 20),
        )
    )
    loans["income"] = loans["income"].mask(rng.random(rows) < 0.08)
    return loans, pd.Series(np.where(risk + rng.logistic(size=rows) > 0, "default", "repaid"))


def review(model: tc.BoostingClassifier, loans: pd.DataFrame) -> None:
    print("Monotonicity", tc.verify_monotone(model))
    effects = pd.DataFrame(model.shap_values(loans), columns=model.shap_columns_)
    print("\nMean absolute SHAP value, in log-odds:", effects.abs().mean().round(2).to_string(), sep="\n")
    print("\nReasons for the first three refusals:")
    for reasons in model.reason_codes(loans[model.predict(loans) == "default"].head(3), top=3):
        print(" ", "; ".join(f"{reason.column} = {reason.value}" for reason in reasons))


def draw(model: tc.BoostingClassifier, tree: tc.TreeClassifier, loans: pd.DataFrame, folder: Path) -> None:
    tc.plot_response(model, loans, "months_since_arrears").savefig(folder / "response.png")
    tc.plot_importances(model).savefig(folder / "importances.png")
    tc.plot_tree(tree).savefig(folder / "tree.png")
    tc.plot_pruning(tree).savefig(folder / "pruning.png")


def deploy(model: tc.BoostingClassifier, loans: pd.DataFrame, folder: Path) -> None:
    """Score the loans in SQLite and in onnxruntime, and compare both with the model."""
    query = model.to_sql("sqlite", table="loans")
    (folder / "model.sql").write_text(query)
    with closing(sqlite3.connect(":memory:")) as database:
        loans.to_sql("loans", database, index=False)
        scored = pd.read_sql(query, database)

    onnx.save(model.to_onnx(), folder / "model.onnx")
    feed = {name: loans[name].to_numpy(object if name == "purpose" else float) for name in loans}
    labels, shares = onnxruntime.InferenceSession(folder / "model.onnx").run(None, feed)

    results = {
        "SQLite": (scored["prediction"], scored["probability_default"]),
        "ONNX": (labels, shares[:, 0]),
    }
    for name, (decisions, risks) in results.items():
        changed = np.count_nonzero(decisions != model.predict(loans))
        error = np.abs(risks - model.predict_proba(loans)[:, 0]).max()
        print(
            f"{name}: {changed} of {len(loans):,} decisions differ, and probabilities by {error:.0e} at most"
        )


def main(folder: Path) -> None:
    train, test, outcome, truth = train_test_split(*credit_table(), random_state=0)
    model = tc.BoostingClassifier(n_estimators=200, random_state=0, **KNOWLEDGE).fit(train, outcome)
    print(f"Test AUC: {roc_auc_score(truth == 'default', model.predict_proba(test)[:, 0]):.3f}")
    review(model, test)

    tree = tc.TreeClassifier(min_samples_leaf=50, random_state=0, **KNOWLEDGE).fit(train, outcome)
    print("\nA short tree under the same constraints:", tree.pruned(5).to_text(), "", sep="\n")

    folder.mkdir(parents=True, exist_ok=True)
    draw(model, tree, test, folder)
    deploy(model, test, folder)
    print("Plots and exports are in", folder)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else tempfile.mkdtemp(prefix="credit_review_")))
