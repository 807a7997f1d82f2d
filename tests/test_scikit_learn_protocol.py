from sklearn.utils.estimator_checks import parametrize_with_checks

import treecore_py as tc

DEFAULTS = [
    tc.TreeClassifier(),
    tc.TreeRegressor(),
    tc.MonotoneTreeClassifier(),
    tc.StreamingTreeClassifier(),
    tc.ForestClassifier(),
    tc.ForestRegressor(),
    tc.BoostingClassifier(),
    tc.BoostingRegressor(),
]
VARIANTS = [
    tc.TreeClassifier(prune=None),
    tc.TreeClassifier(cv=3, oblique=True),
    tc.TreeRegressor(cv=3, linear_leaves=True),
    tc.MonotoneTreeClassifier(cv=3, monotone_constraints={}),
    tc.ForestRegressor(8, oblique=True),
    tc.BoostingClassifier(20, min_samples_leaf=5),
    tc.BoostingRegressor(20, min_samples_leaf=5, oblique=True),
]


def unlike_repeats(estimator):
    """Why a row of weight 2 cannot act as two rows do, if it cannot."""
    if isinstance(estimator, tc.ForestClassifier | tc.ForestRegressor):
        return "a bootstrap draws rows, whatever their weights"
    if isinstance(estimator, tc.BoostingClassifier | tc.BoostingRegressor):
        return "min_samples_leaf counts rows, whatever their weights"
    if getattr(estimator, "linear_leaves", False):
        return "a leaf's least size and its ridge penalty go by its number of rows"
    if isinstance(estimator, tc.MonotoneTreeClassifier) and estimator.monotone_constraints is None:
        return "the size depends on a standard error, which repeated rows make smaller"
    return None


def excused(estimator):
    excuses = {}
    if reason := unlike_repeats(estimator):
        excuses = {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}
    if isinstance(estimator, tc.MonotoneTreeClassifier):
        excuses["check_classifiers_classes"] = "labels that are text need class_order"
        if estimator.monotone_constraints is None:
            excuses["check_classifiers_train"] = "the check's classes do not rise with every column"
    return excuses


@parametrize_with_checks(DEFAULTS + VARIANTS, expected_failed_checks=excused)
def test_estimator_checks(estimator, check):
    check(estimator)
