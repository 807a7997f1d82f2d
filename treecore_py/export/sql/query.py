"""The whole query: encode the columns, add up the trees in `predict`'s order, apply the link."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from treecore_py.export.sql import links
from treecore_py.export.sql.aggregates import AggregateWriter
from treecore_py.export.sql.dialects import Dialect, find_dialect
from treecore_py.export.sql.inputs import encoded
from treecore_py.export.sql.steps import Steps, same
from treecore_py.export.sql.trees import TreeWriter
from treecore_py.export.subject import Subject
from treecore_py.model.model import Model
from treecore_py.model.narrowing import narrowed
from treecore_py.model.trees import AGGREGATE, Trees

TableName = str | Sequence[str]

# Engines limit the columns of a step and the depth of a sum. An aggregate takes up to three columns.
TERMS_PER_STEP = 400
AGGREGATES_PER_STEP = 200


def write_sql(
    subject: Subject, dialect: str, table: TableName, keep: Sequence[str], tables: Mapping[str, TableName]
) -> str:
    model, sql = narrowed(subject.model)[0], find_dialect(dialect)
    steps, writer = Steps(sql), TreeWriter(model, sql)
    aggregates = _aggregate_writer(steps, model, tables)
    _check_distinct(sql, model.schema.names)
    kept = {f"kept_{k}": f"d.{sql.name(name)}" for k, name in enumerate(keep)}
    inputs = {name: encoded(sql, "d", column) for name, column in writer.columns}
    scores = _baselines(sql, model)
    first = kept | inputs | scores | (aggregates.main_columns("d") if aggregates else {})
    steps.last = steps.add("inputs", first, f"{_table(sql, table)} AS d", stored=bool(aggregates))
    steps.carried = list(kept)
    if aggregates:
        aggregates.main = steps.last
        steps.carried.append("row_id")
    _add_trees(steps, writer, aggregates, list(inputs), list(scores))
    results = _results(steps, subject, list(scores))
    _check_distinct(sql, [*keep, *results], "of the result")
    columns = dict(zip(keep, kept, strict=True)) | results
    order = "\n  ORDER BY row_id" if aggregates else ""  # joins reorder rows
    return steps.finish({sql.name(name): value for name, value in columns.items()}, order)


def _baselines(sql: Dialect, model: Model) -> dict[str, str]:
    """`predict` refuses a row whose cutoff is missing. Here its scores are NULL."""
    scores = {f"score_{k}": sql.number(value) for k, value in enumerate(model.baseline)}
    if model.linkage is None or model.linkage.time is None:
        return scores
    known = f"{encoded(sql, 'd', model.linkage.time)} IS NOT NULL"
    return {name: f"CASE WHEN {known} THEN {value} END" for name, value in scores.items()}


def _table(sql: Dialect, name: TableName) -> str:
    return ".".join(map(sql.name, [name] if isinstance(name, str) else name))


def _check_distinct(sql: Dialect, names: Sequence[str], whose: str = "of the model") -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        if sql.identity(name) in seen:
            raise ValueError(
                f"{sql.title} cannot tell the columns {seen[sql.identity(name)]!r} and {name!r} {whose} apart"
            )
        seen[sql.identity(name)] = name


def _aggregate_writer(steps: Steps, model: Model, tables: Mapping[str, TableName]) -> AggregateWriter | None:
    names = [] if model.linkage is None else [link.name for link in model.linkage.links]
    if unknown := [name for name in tables if name not in names]:
        raise ValueError(f"tables= names {unknown[0]!r}, but the model's linked tables are {names}")
    if not np.any(model.trees.kind == AGGREGATE):
        return None
    quoted = {name: _table(steps.sql, tables.get(name, name)) for name in names}
    rules = model.trees.aggregates
    return AggregateWriter(
        steps, model.linkage, quoted, [rules.view(i, model.linkage) for i in range(len(rules))]
    )


def _batches(trees: Trees) -> Iterator[tuple[list[int], list[int]]]:
    """Runs of trees that fit in one step, each with the aggregates that it uses."""
    batch: list[int] = []
    aggregates: set[int] = set()
    for tree in range(len(trees)):
        nodes = slice(*trees.start[tree : tree + 2])
        own = set(trees.feature[nodes][trees.kind[nodes] == AGGREGATE].tolist())
        full = (len(batch) + 1) * trees.values.shape[1] > TERMS_PER_STEP
        if batch and (full or len(aggregates | own) > AGGREGATES_PER_STEP):
            yield batch, sorted(aggregates)
            batch, aggregates = [], set()
        batch.append(tree)
        aggregates |= own
    yield batch, sorted(aggregates)


def _add_trees(
    steps: Steps, writer: TreeWriter, aggregates: AggregateWriter | None, inputs: list[str], scores: list[str]
) -> None:
    model = writer.model
    for batch, needed in _batches(model.trees):
        if aggregates and needed:
            columns, joins = aggregates.join(needed)
            steps.then("aggregates", same(inputs + scores) | columns, joins)
        # A column for each term keeps expressions shallow, which DuckDB plans several times faster.
        terms, sums = {}, [[score] for score in scores]
        for tree in batch:
            for output, expression in writer.expressions(tree):
                sums[output].append(name := f"tree_{tree}_{output}")
                terms[name] = expression
        steps.then("trees", same(inputs + scores) | terms)
        stored = steps.sql.stores_scores and len(model.trees) - 1 not in batch[-1:]
        steps.then("scores", same(inputs) | {own[0]: " + ".join(own) for own in sums}, stored=stored)
    if model.divisor != 1:
        steps.then("means", {score: f"{score} / {steps.sql.number(model.divisor)}" for score in scores})


def _results(steps: Steps, subject: Subject, scores: list[str]) -> dict[str, str]:
    model = subject.model
    if model.classes is None:
        return dict(zip(subject.names, links.numbers(steps, model, scores), strict=True))
    shares = links.probabilities(steps, model, scores)
    order = np.argsort(model.classes)
    names = [subject.names[k] for k in order]
    if len(set(map(steps.sql.identity, names))) < len(names):  # such as the classes "a" and "A"
        names = [f"probability_{k}" for k in range(len(names))]
    columns = {name: shares[k] for name, k in zip(names, order, strict=True)}
    return columns | {"prediction": links.label(steps, model, scores, shares)}
