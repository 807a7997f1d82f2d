"""The layout and constants of an aggregate's record, for Python."""

import numpy as np

DEEPEST = MOST_STEPS
FIRST_GAP = GAP_CODE
OTHER = OTHER_CODE
FUNCTIONS = ("count", "share", "sum", "mean", "min", "max", "std", "q25", "median", "q75", "distinct")
TESTS = ("between", "among", "not among")

CONDITION = np.dtype([("column", "i2"), ("test", "i2"), ("codes", "i2", MOST_LEVELS)])
RULE = np.dtype([
    ("table", "i2"), ("column", "i2"), ("functions", "i2", MOST_STEPS), ("direction", "i2"),
    ("n_conditions", "i2"), ("conditions", CONDITION, MOST_CONDITIONS),
])
assert RULE.itemsize == sizeof(Rule)
