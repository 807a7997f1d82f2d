"""From the raw scores to predictions, probabilities and the label: treecore_py/model/links.py in SQL."""

from itertools import pairwise

from treecore_py.export.sql.dialects import Dialect
from treecore_py.export.sql.steps import Steps, same
from treecore_py.model.model import Model


def numbers(steps: Steps, model: Model, scores: list[str]) -> list[str]:
    """An expression for each output of a regression model."""
    if model.link == "exp":
        return [steps.sql.exp(score) for score in scores]
    if model.link != "sorted" or len(scores) == 1:
        return scores
    ranks = {
        f"rank_{i}": " + ".join(
            f"CAST({other} {'<=' if j < i else '<'} {score} AS INTEGER)"
            for j, other in enumerate(scores)
            if j != i
        )
        for i, score in enumerate(scores)
    }
    steps.then("ranks", same(scores) | ranks)
    return [
        "CASE "
        + " ".join(f"WHEN {rank} = {k} THEN {score}" for rank, score in zip(ranks, scores, strict=True))
        + " END"
        for k in range(len(scores))
    ]


def probabilities(steps: Steps, model: Model, scores: list[str]) -> list[str]:
    """The column of each class's probability. The scores are passed on."""
    sql = steps.sql

    def computed(purpose: str, values: list[str]) -> list[str]:
        columns = {f"{purpose}_{k}": value for k, value in enumerate(values)}
        steps.then(purpose, same(scores) | columns)
        return list(columns)

    if model.link == "shares":
        return scores
    if model.link == "softmax":
        [top] = computed("top", [sql.extreme(scores, greatest=True)])
        odds = computed("odds", [sql.exp(f"{score} - {top}") for score in scores])
        steps.then("total", same(scores + odds) | {"total": " + ".join(odds)})
        return computed("probability", [f"{one} / total" for one in odds])
    tails = scores
    if model.cuts is not None and model.link == "logit":
        tails = computed(
            "at_least", [f"1 / (1 + {sql.exp(f'{sql.number(cut)} - {scores[0]}')})" for cut in model.cuts]
        )
    return computed("probability", [f"{a} - {b}" for a, b in pairwise(["1", *tails])] + tails[-1:])


def label(steps: Steps, model: Model, scores: list[str], shares: list[str]) -> str:
    """An expression for the predicted class. The probabilities are passed on."""
    assert model.classes is not None
    sql = steps.sql
    labels = [sql.literal(label) for label in model.classes]
    if len(labels) == 1:
        return labels[0]
    if model.costs is not None:
        costs = {
            f"cost_{k}": " + ".join(
                f"{sql.number(cost)} * {share}" for cost, share in zip(column, shares, strict=True)
            )
            for k, column in enumerate(model.costs.T)
        }
        steps.then("costs", same(shares) | costs)
        return _first(sql, list(costs), labels, greatest=False)
    if model.link in ("softmax", "shares"):
        return _first(sql, scores, labels, greatest=True)
    tests = (
        [(score, 0.5) for score in scores] if model.cuts is None else [(scores[0], cut) for cut in model.cuts]
    )
    cases = (
        f"WHEN {score} <= {sql.number(cut)} THEN {one}"
        for (score, cut), one in zip(tests, labels, strict=False)
    )
    return f"CASE {' '.join(cases)} WHEN {scores[0]} IS NOT NULL THEN {labels[-1]} END"


def _first(sql: Dialect, values: list[str], labels: list[str], greatest: bool) -> str:
    cases = " ".join(f"WHEN {value} THEN {label}" for value, label in zip(values, labels, strict=True))
    return f"CASE {sql.extreme(values, greatest)} {cases} END"
