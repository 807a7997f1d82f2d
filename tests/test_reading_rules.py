"""Printed rules, read back by a separate interpreter, route each row as `predict` does."""

import ast
import datetime as dt
import re
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from handmade import NUMBERS, WITH_DURATION, Handmade, edge_rows, random_model
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError

import treecore_py as tc

QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
SECONDS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}


def seconds(value):
    """A date, time or duration, given as an object or in words, as an exact number."""
    if isinstance(value, dt.timedelta):
        return Fraction(value // dt.timedelta(microseconds=1), 10**6)
    if parts := re.findall(r"([\d.]+) (day|hour|minute|second)", str(value)):
        return sum(Fraction(count) * SECONDS[unit] for count, unit in parts) * (-1 if value[0] == "-" else 1)
    day, clock = re.fullmatch(r"(\d+-\d+-\d+)? ?(.*)", str(value)).groups()
    total = dt.date.fromisoformat(day).toordinal() * 86400 if day else 0
    return total + sum(
        Fraction(part or 0) * size for part, size in zip(clock.split(":"), [3600, 60, 1], strict=False)
    )


class Reader:
    """Knows the kinds, levels and codes of the columns, and nothing of the trees."""

    def __init__(self, columns, rows):
        self.columns, self.rows, self.quotes = {c.name: c for c in columns}, rows.to_pylist(), []

    def passing(self, rule):
        rule = QUOTED.sub(lambda found: self.quotes.append(found[0]) or f"@{len(self.quotes) - 1}", rule)
        tests = [self.condition(part[1:-1] if part[0] == "(" else part) for part in rule.split(" and ")]
        return np.array([all(test(row) for test in tests) for row in self.rows])

    def word(self, text):
        return ast.literal_eval(self.quotes[int(text[1:])]) if text[0] == "@" else text

    def printed(self, column, text):
        if column.levels:
            return list(map(str, column.levels)).index(self.word(text))
        return {"number": float, "boolean": ast.literal_eval}.get(column.kind, seconds)(text)

    def given(self, column, row):
        value = row[column.name]
        if column.levels:
            return column.positions.get(value.strip() if isinstance(value, str) else value)
        if value is None or value != value:
            return None
        return value if column.kind in ("number", "boolean") else seconds(value)

    def condition(self, text):
        text, _, fills = text.partition(" [if missing: ")
        if text in ("always", "never"):
            return lambda row: text == "always"
        first, *others = text.split(" or ")
        first, _, excepted = first.partition(" except ")
        low, name, verb, rest = re.fullmatch(r"(?:(.+) < )?(.+?) (<=|>|is|not in|in) (.+)", first).groups()
        column = NUMBERS[0] if fills else self.columns[self.word(name)]
        key = self.weighted_sum(name, fills) if fills else lambda row: self.given(column, row)

        def members(text):
            return {self.printed(column, item) for item in text[1:-1].split(", ") if item}

        out = members(rest if verb == "not in" else excepted)
        if verb == "not in":
            return lambda row: key(row) not in out
        also = {None} if "missing" in [*others, rest] else set()
        also |= {value for other in others if other != "missing" for value in members(other[3:])}
        if rest in ("missing", "present"):
            return lambda row: key(row) in also or (rest == "present" and key(row) not in {None, *out})
        if verb in ("in", "is"):
            also |= members(rest if verb == "in" else f"{{{rest}}}") - out
            return lambda row: key(row) in also
        low, high = (rest, None) if verb == ">" else (low, rest)
        low, high = (None if end is None else self.printed(column, end) for end in (low, high))

        def within(value):
            return (
                value not in {None, *out} and (low is None or value > low) and (high is None or value <= high)
            )

        return lambda row: key(row) in also or within(key(row))

    def weighted_sum(self, text, fills):
        fills = {name: float(fill) for name, fill in (pair.split(" = ") for pair in fills[:-1].split(", "))}

        def key(row):
            values = {name: self.given(self.columns[name], row) for name in fills}
            gaps = {name for name, value in values.items() if value in (None, *self.columns[name].codes)}
            return eval(text, {name: fills[name] if name in gaps else float(values[name]) for name in fills})

        return key


@pytest.mark.parametrize(
    "columns", [NUMBERS, WITH_DURATION, WITH_DURATION[4:7]], ids=["numbers", "all", "levels"]
)
@pytest.mark.parametrize("seed", range(3))
def test_each_row_passes_the_rule_of_its_leaf_and_no_other(columns, seed):
    model = random_model(columns=columns, seed=seed, oblique=columns[0] is NUMBERS[0])
    rows = edge_rows(columns, 150, seed)
    reader, leaves, table = Reader(columns, rows), model.apply(rows), model.rules()
    assert len(table["rule"]) == model.n_leaves_
    for tree, leaf, rule in zip(table["tree"], table["leaf"], table["rule"], strict=True):
        np.testing.assert_array_equal(reader.passing(rule), leaves[:, tree] == leaf, rule)


def test_following_the_text_gives_the_prediction():
    model, rows = random_model(columns=WITH_DURATION, sizes=[80]), edge_rows(WITH_DURATION, 150)
    reader, reaching, found = Reader(WITH_DURATION, rows), {0: np.ones(150, bool)}, np.full(150, np.nan)
    for line in model.to_text().split("\n")[1:]:
        indent, condition, value = re.fullmatch(r"(.*?─ )(.*?)(?:: (\S+))?  \[n = 1]", line).groups()
        passing = ~reaching[len(indent)] if condition == "otherwise" else reader.passing(condition)
        reaching[len(indent)] = reaching[len(indent) - 3] & passing
        if value:
            assert np.isnan(found[reaching[len(indent)]]).all()
            found[reaching[len(indent)]] = float(value)
    np.testing.assert_allclose(found, model.results(rows)[0][:, 0], rtol=1e-5)


def test_linear_leaves_print_their_formulas():
    model, rows = random_model("linear", NUMBERS, sizes=[9]), edge_rows(NUMBERS, 50)
    reader, table = Reader(NUMBERS, rows), model.rules()
    formulas = dict(zip(table["leaf"], table["formula"], strict=True))
    sums = [reader.weighted_sum(*formulas[leaf].split(" [if missing: ")) for leaf in model.apply(rows)[:, 0]]
    found = [total(row) for total, row in zip(sums, reader.rows, strict=True)]
    np.testing.assert_allclose(found, model.results(rows)[0][:, 0], atol=1e-13)


def test_support_and_purity_are_those_of_the_training_rows():
    X, y = load_wine(return_X_y=True, as_frame=True)
    model = tc.ForestClassifier(n_estimators=1, bootstrap=False, max_leaf_nodes=5, random_state=0).fit(X, y)
    table = pd.DataFrame(model.rules()).set_index("leaf").sort_index()
    counts = pd.crosstab(model.apply(X)[:, 0], y)
    np.testing.assert_array_equal(table["support"], counts.sum(axis=1))
    np.testing.assert_allclose(table["share"], counts.sum(axis=1) / len(X))
    np.testing.assert_allclose(table["purity"], counts.max(axis=1) / counts.sum(axis=1))
    np.testing.assert_array_equal(table["prediction"], counts.idxmax(axis=1))


def test_leaf_values_with_a_large_offset_stay_apart():
    model = random_model(columns=NUMBERS, sizes=[5]).model_
    values = re.findall(r": (\S+)  \[n", Handmade(replace(model, baseline=np.array([1e9]))).to_text())
    assert len(set(values)) == 5


def test_a_deep_tree_and_a_single_leaf():
    deep = random_model(columns=NUMBERS, sizes=[1501], shape="chain")
    assert len(deep.rules()["rule"]) == 1501
    assert deep.to_text().count("\n") == 3000
    assert random_model(sizes=[1]).rules()["rule"].tolist() == ["always"]


def test_an_ensemble_says_how_its_trees_combine():
    model = random_model("softmax")
    heading, *trees = model.to_text().split("\n\n")
    assert "the sum of 6 trees" in heading and "softmax(scores)" in heading
    assert trees[4] == model.to_text(4) and trees[4].startswith("tree 4, for score 1")


def test_mistakes_are_named():
    with pytest.raises(NotFittedError):
        tc.ForestRegressor().to_text()
    with pytest.raises(ValueError, match="below 6, the number of trees"):
        random_model().rules(6)
    with pytest.raises(ValueError, match="quantiles= is for models of distributions"):
        random_model().rules(quantiles=[0.5])


def test_a_level_called_present_is_not_read_as_any_value():
    X = pd.DataFrame({"rash": pd.Categorical(["absent", "present"] * 4, ordered=True)})
    rules = tc.TreeClassifier(prune=None).fit(X, [0, 1] * 4).rules()["rule"]
    assert "rash is 'present'" in rules[1]
