from sklearn.utils.estimator_checks import parametrize_with_checks

import treecore_py as tc

ESTIMATORS = [
    tc.TreeClassifier(cv=3),
    tc.TreeClassifier(prune=None),
    tc.TreeRegressor(cv=3),
    tc.MonotoneTreeClassifier(cv=3, monotone_constraints={}),
    tc.ForestClassifier(8),
    tc.ForestRegressor(8),
    tc.BoostingClassifier(20, min_samples_leaf=5),
    tc.BoostingRegressor(20, min_samples_leaf=5),
]


def excused(estimator):
    if isinstance(estimator, tc.ForestClassifier | tc.ForestRegressor):
        reason = "a bootstrap draws rows, so one row of weight 2 is not drawn as two rows are"
    elif isinstance(estimator, tc.BoostingClassifier | tc.BoostingRegressor):
        reason = "min_samples_leaf counts rows, whatever their weights"
    else:
        return {}
    return {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=excused)
def test_estimator_checks(estimator, check):
    check(estimator)
