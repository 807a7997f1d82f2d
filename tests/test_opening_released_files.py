"""A file that a release wrote opens for ever."""

import json

import pytest
from numpy.testing import assert_allclose
from released_models import FOLDER, predictions
from sklearn.base import BaseEstimator

import treecore_py as tc

FILES = sorted(FOLDER.glob("*.treecore"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_released_file_predicts_as_it_did(file):
    release = json.loads((FOLDER / f"{file.name.partition('-')[0]}.json").read_text())
    found, expected = predictions(tc.load(file), release["tables"]), release["expected"][file.name]
    assert_allclose(found["numbers"], expected["numbers"], rtol=1e-12)  # exp may differ between platforms
    assert found.get("labels") == expected.get("labels")


def test_every_estimator_has_a_file():
    classes = [item for name in tc.__all__ if isinstance(item := getattr(tc, name), type)]
    assert {cls for cls in classes if issubclass(cls, BaseEstimator)} <= {type(tc.load(f)) for f in FILES}
