"""What a constraint buys, on the diabetes study that scikit-learn ships (Efron and others, 2004).

The disease should not progress less for a patient with a higher body mass index, blood pressure or
triglyceride level (s5), nor more for one with more HDL cholesterol (s3).
"""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import RepeatedKFold, cross_val_score

import treecore_py as tc

X, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
known = {"bmi": +1, "bp": +1, "s5": +1, "s3": -1}
heavier = X.assign(bmi=X["bmi"] + 1)
folds = RepeatedKFold(n_splits=5, n_repeats=3, random_state=0)

print(f"{'':12}{'held-out R2':>12}{'proved monotone':>18}{'patients told that gaining weight helps':>42}")
for name, constraints in [("free", None), ("constrained", known)]:
    model = tc.BoostingRegressor(monotone_constraints=constraints, random_state=0)
    score = cross_val_score(model, X, progression, cv=folds).mean()
    model.fit(X, progression)
    misled = np.sum(model.predict(heavier) < model.predict(X))
    print(
        f"{name:12}{score:12.3f}{tc.verify_monotone(model, known).holds!s:>18}{f'{misled} of {len(X)}':>42}"
    )

with tempfile.TemporaryDirectory() as folder:
    model.save(Path(folder, "diabetes.treecore"))
    loaded = tc.load(Path(folder, "diabetes.treecore"))
print("\nSaved and loaded, it predicts the same:", np.array_equal(loaded.predict(X), model.predict(X)))
