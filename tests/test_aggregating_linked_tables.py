"""Aggregates against a slow definition, math.fsum and pandas."""

import math

import numpy as np
import pandas as pd
import pytest
from linked_support import Oracle, bank, link

import treecore_py as tc
from treecore_py.linked import AggregateKeys, Aggregates, read_linked
from treecore_py.linked.columns import all_columns
from treecore_py.linked.plain import processes


def plain(X, **parameters):
    """Every aggregate with no conditions, by its wording."""
    _, encoded, _, linkage = read_linked(X, **parameters)
    rules = Aggregates.of(processes(linkage, np.arange(len(linkage.owners))))
    columns = all_columns(rules, linkage, encoded.linked, 1)
    return {str(rules.view(i, linkage)): column for i, column in enumerate(columns)}


def of_groups(groups):
    child = pd.DataFrame(
        {"id": np.repeat(np.arange(len(groups)), list(map(len, groups))), "x": np.concatenate(groups)}
    )
    return plain(tc.Relational(pd.DataFrame({"id": range(len(groups))}), {"t": tc.Table(child, "id")}))


@pytest.mark.parametrize("per_account", [6, 150])
def test_random_rules_match_their_definition(per_account):
    X = link(*bank(15, per_account))
    _, encoded, _, linkage = read_linked(X, missing_values={"payments.days_late": [0, 7]})
    keys, oracle = AggregateKeys(linkage, encoded, None, "forest"), Oracle(X)
    rules = Aggregates.join([keys.computed, keys.pool])
    rules = rules.take(np.arange(0, len(rules), 7 if per_account == 6 else 101))
    rules.check(linkage)
    for i, column in enumerate(all_columns(rules, linkage, encoded.linked, 1)):
        view = rules.view(i, linkage)
        np.testing.assert_allclose(column, oracle.column(view), rtol=1e-12, atol=1e-12, err_msg=str(view))


@pytest.mark.parametrize("search", [None, "random", "global", "rrhcca"])
def test_climbed_rules_match_their_definition(search):
    X = link(*bank(40))
    model = (
        tc.ForestRegressor(2, aggregate_search=search, random_state=0).fit(X, np.sin(np.arange(40))).model_
    )
    rules, oracle = model.trees.aggregates, Oracle(X)
    keys = rules.keys(model.linkage, model.linkage.encode(model.schema, X).linked)
    views = [rules.view(i, model.linkage) for i in range(len(rules))]
    assert any(step.conditions for view in views for step in view.steps())
    for i, view in enumerate(views):
        np.testing.assert_allclose(keys.evaluate(i, 40), oracle.column(view), rtol=1e-12, atol=1e-12)


def test_functions_match_pandas():
    rng = np.random.default_rng(0)
    groups = [rng.integers(0, 1 + size // 2, size) / 4 for size in [*range(1, 70), 129, 1000, 5000, 150_000]]
    found = of_groups(groups)
    by_id = pd.Series(np.concatenate(groups)).groupby(np.repeat(np.arange(73), list(map(len, groups))))
    expected = {name: by_id.agg(name) for name in ("sum", "mean", "min", "max", "median")}
    expected |= {"q25": by_id.quantile(0.25), "q75": by_id.quantile(0.75)}
    expected |= {"std": by_id.std(ddof=0), "distinct": by_id.nunique()}
    for name, values in expected.items():
        np.testing.assert_allclose(found[f"{name}(t.x)"], values, rtol=1e-13, err_msg=name)


def test_sums_are_rounded_once():
    rng = np.random.default_rng(1)
    groups = [rng.normal(size=9) * 10.0 ** rng.integers(-span, span, 9) for span in (1, 12, 30, 300) * 100]
    groups += [[1e300, 1.0, 1e-300, -1e300], [1.0, 2.0**-53, 2.0**-200], [-1.0, -(2.0**-53), 2.0**-200]]
    groups += [[1e300, 1.0, 5e-324, -1.0, -1e300], [1e300, 1.0, 1e-300, -1e-300, -1.0, -1e300]]
    assert of_groups(groups)["sum(t.x)"].tolist() == list(map(math.fsum, groups))


@pytest.mark.parametrize("scale", [1e-300, 1e-240, 1.0, 1e250, 1e300])
def test_long_sums_are_rounded_once(scale):
    rng = np.random.default_rng(1)
    sizes = [*range(6, 70), 255, 256, 5000]
    groups = [
        scale * rng.normal(size=n) * 2.0 ** -rng.integers(0, span, n) for n in sizes for span in (1, 45, 60)
    ]
    groups += [np.full(n, sign * scale * (2 - 2.0**-52)) for n in sizes for sign in (-1, 1)]
    assert of_groups(groups)["sum(t.x)"].tolist() == list(map(math.fsum, groups))


def test_infinities_overflow_and_no_values():
    big, inf, nan = 1.7e308, np.inf, np.nan
    found = of_groups(
        [[big, big, -big], [big, big], [inf, 1.0], [inf, -inf], [nan], [], [0.1] * 3, [0.0, -0.0]]
    )
    np.testing.assert_array_equal(found["sum(t.x)"][:6], [big, inf, inf, -inf, 0, 0])
    np.testing.assert_array_equal(found["median(t.x)"], [big, big, inf, -inf, nan, nan, 0.1, 0])
    np.testing.assert_array_equal(found["std(t.x)"][2:], [inf, inf, nan, nan, 0, 0])
    np.testing.assert_array_equal(found["distinct(t.x)"], [2, 1, 2, 2, 0, 0, 1, 1])
    np.testing.assert_array_equal(found["count(t)"], [3, 2, 2, 2, 1, 0, 3, 2])


@pytest.mark.parametrize("size", [30, 65, 3000])
def test_cutoffs_among_times_of_every_magnitude(size):
    rng = np.random.default_rng(0)
    times = rng.choice([-1, 0, 1], size) * 2.0 ** rng.integers(-1000, 1000, size) ** rng.integers(0, 2, size)
    times[:3] = -np.inf, np.inf, -0.0
    main = pd.DataFrame({"id": 0, "at": [*times[2:], 2.0**1001]})
    X = tc.Relational(main, {"t": tc.Table(pd.DataFrame({"id": 0, "on": times}), "id", time="on")}, time="at")
    np.testing.assert_array_equal(plain(X)["count(t)"], np.searchsorted(np.sort(times), main["at"]))


def test_the_portable_kernels_give_the_same_bits(portable):
    X = link(*bank(30, 80))
    wide = plain(X)
    portable()
    for name, column in plain(X).items():
        np.testing.assert_array_equal(column, wide[name], err_msg=name)


def test_repeated_rows_count():
    loans, payments, _ = bank()
    once, twice = plain(link(loans, payments)), plain(link(loans, pd.concat([payments, payments])))
    for name in ("count(payments)", "sum(payments.amount)"):
        np.testing.assert_array_equal(twice[name], 2 * once[name])


def test_four_levels_of_tables():
    main = pd.DataFrame({"k0": [0, 1]})
    tables, rows = {}, 2
    for depth in range(4):
        rows *= 2
        frame = pd.DataFrame({f"k{depth}": np.arange(rows) // 2, f"k{depth + 1}": np.arange(rows)})
        tables[f"t{depth}"] = tc.Table(frame, f"k{depth}", parent=f"t{depth - 1}" if depth else None)
    found = plain(tc.Relational(main, dict(reversed(tables.items()))))
    assert found["mean(t0.mean(t1.sum(t2.max(t3.k4))))"].tolist() == [16, 48]


def test_a_category_with_more_levels_than_codes():
    rng = np.random.default_rng(2)
    child = pd.DataFrame(
        {"id": rng.integers(0, 20, 3000), "shop": [f"s{i}" for i in rng.zipf(1.2, 3000) % 900]}
    )
    X = tc.Relational(
        pd.DataFrame({"id": range(20)}), {"t": tc.Table(child.astype({"shop": "category"}), "id")}
    )
    _, encoded, _, linkage = read_linked(X)
    rules = AggregateKeys(linkage, encoded, None, "forest").pool.take(np.arange(0, 60, 3))
    for i, column in enumerate(all_columns(rules, linkage, encoded.linked, 1)):
        np.testing.assert_array_equal(column, Oracle(X).column(rules.view(i, linkage)))
    np.testing.assert_array_equal(plain(X)["distinct(t.shop)"], child.groupby("id")["shop"].nunique())
