"""Model files as each release wrote them. `python tests/released_models.py VERSION` adds a release's.

VERSION.json holds the rows and the predictions, so that neither depends on today's generators.
"""

import json
import sys
from io import StringIO
from pathlib import Path

import pandas as pd
from linked_support import bank, link
from saved_models import fitted_models, loans, outputs

FOLDER = Path(__file__).with_name("fixtures")


def predictions(estimator, tables):
    """`tables` are the loans and then the three of the bank, as JSON."""
    X, *linked = (pd.read_json(StringIO(json.dumps(table)), orient="table") for table in tables)
    if estimator.model_.linkage is not None:
        X = link(*linked)
    elif not estimator.model_.schema.named:
        X = X.iloc[:, :2].to_numpy()
    found = {"numbers": outputs(estimator, X).tolist()}
    return found | {"labels": estimator.predict(X).tolist()} if hasattr(estimator, "classes_") else found


def write(version):
    frames = [loans()[0][:24], *bank(n_loans=12, per_account=4)]
    tables = [json.loads(frame.to_json(orient="table", index=False)) for frame in frames]
    expected = {}
    FOLDER.mkdir(exist_ok=True)
    for name, (estimator, _) in fitted_models().items():
        file = f"{version}-{name.lower().replace(' ', '-')}.treecore"
        estimator.save(FOLDER / file)
        expected[file] = predictions(estimator, tables)
    (FOLDER / f"{version}.json").write_text(json.dumps({"tables": tables, "expected": expected}) + "\n")


if __name__ == "__main__":
    write(sys.argv[1])
