"""How the prediction moves with one column while the others stay as they are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from treecore_py.data.constraints import find_column
from treecore_py.data.encoded import Encoded
from treecore_py.data.encoding import decode
from treecore_py.data.schema import SECOND, TIME_KINDS, Column
from treecore_py.export import wording
from treecore_py.export.plots.style import (
    FAINT,
    MUTED,
    axes_or_new,
    check_count,
    figure_of,
    literal,
    palette,
    tidy,
)
from treecore_py.export.subject import Subject, subject_of
from treecore_py.model import links
from treecore_py.model.model import Model
from treecore_py.model.narrowing import narrowed, take_columns
from treecore_py.model.trees import THRESHOLD

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_ROWS = 10_000
MOST_CURVES = 120  # of single rows, over all outputs
GRID_SIZE = 200
MOST_LEVELS = 25
MOST_SERIES = 12
RUG_MARKS = 300
CHARACTERS_PER_INCH = 13
DIRECTIONS = {1: " (constrained to rise)", -1: " (constrained to fall)", 0: ""}


def plot_response(
    estimator: Any,
    X: Any,
    column: str | int,
    *,
    max_rows: int = 200,
    quantiles: Sequence[float] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the prediction against `column`: thin curves for single rows of `X`, and their mean in bold.

    Up to `max_rows` rows are sampled. Missing values and each code in `missing_values` stand apart, at the
    right. A model of distributions shows its mean, or the given `quantiles`.

    >>> import treecore_py as tc
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = tc.BoostingRegressor(n_estimators=20, monotone_constraints={"bmi": +1}).fit(X, y)
    >>> figure = tc.plot_response(model, X, "bmi")
    """
    check_count("max_rows", max_rows, MOST_ROWS)
    by_mean = quantiles is None and hasattr(estimator, "quantile_model")
    subject = Subject(estimator._model) if by_mean else subject_of(estimator, quantiles)
    table = estimator._encode(X)
    if not table.n_rows:
        raise ValueError("X has no rows to draw")
    j = find_column(subject.model.schema, column, "column")
    model, used = narrowed(subject.model, [j])
    subject, about = replace(subject, model=model), subject.model.schema.columns[j]
    seen, j = take_columns(table, np.array([j])).to_matrix()[:, 0], int(used.searchsorted(j))
    seen = seen[np.isfinite(seen) & ~np.isin(seen, about.codes)]
    stepped = about.kind not in ("category", "ordered", "boolean") and len(seen) > 0
    grid = _number_grid(model, j, seen) if stepped else _level_grid(about, seen)
    points = np.concatenate([grid, about.codes, [np.nan]])
    rows = np.random.default_rng(0).choice(table.n_rows, min(max_rows, table.n_rows), replace=False)
    curves = _responses(subject, take_columns(table.take(np.sort(rows)), used), j, points)

    ax = axes_or_new(ax, 7, 4.2)
    colours, title = palette(curves.shape[2], subject.ordered), literal(wording.label(about.name), 60)
    if stepped:
        title += _draw_curves(ax, about, grid, seen, curves[: len(grid)], colours)
        _draw_strips(
            _side_axes(ax, len(points) - len(grid)), about, points[len(grid) :], curves[len(grid) :], colours
        )
    else:
        _draw_strips(ax, about, points, curves, colours)
        title += f" (the {len(grid)} most common levels)" * (len(grid) + len(about.codes) < len(about.levels))
    ax.set_xlabel(title + DIRECTIONS[model.directions[j]])
    _name_series(ax, subject, colours)
    return figure_of(ax)


def _number_grid(model: Model, j: int, seen: np.ndarray) -> np.ndarray:
    """Values over the column's range. They include the thresholds, if few, so the steps are exact."""
    trees, (low, high) = model.trees, np.quantile(seen, [0.01, 0.99], method="nearest")
    margin = (high / 4 - low / 4) or np.inf  # a few far values must not squeeze all the others
    low, high = max(seen.min(), low - margin), min(seen.max(), high + margin)
    cuts = np.unique(trees.threshold[(trees.kind == THRESHOLD) & (trees.feature == j)])
    cuts = cuts[(low <= cuts) & (cuts < high)]
    part = np.linspace(0, 1, GRID_SIZE)
    grid = np.concatenate([cuts[:: len(cuts) // GRID_SIZE + 1], low * (1 - part) + high * part])
    return np.setdiff1d(grid, model.schema.columns[j].codes)


def _level_grid(column: Column, seen: np.ndarray) -> np.ndarray:
    """The most common levels, in their own order."""
    if not column.levels:
        return np.setdiff1d([0.0, 1.0] if column.kind == "boolean" else [], column.codes)
    counts = np.bincount(seen.astype(np.intp), minlength=len(column.levels))
    return np.setdiff1d(np.argsort(-counts, kind="stable")[:MOST_LEVELS], column.codes)


def _responses(subject: Subject, sample: Encoded, j: int, points: np.ndarray) -> np.ndarray:
    """(points, curves, series), with column j set to each point. The mean comes first, then some rows."""
    model, matrix, found = subject.model, sample.to_matrix(), []
    table, shares = Encoded(matrix, sample.n_rows, sample.linked), np.full(sample.n_rows, 1 / sample.n_rows)
    for point in points:
        matrix[:, j] = point
        raw = model.predictor.raw(table)
        if model.classes is None:
            drawn = links.numbers(model, raw)
        elif subject.ordered and len(model.classes) > 1:
            drawn = links.at_least(model, raw)
        else:
            drawn = links.probabilities(model, raw)[:, len(model.classes) == 2 :]
        found.append(np.concatenate([[shares @ drawn], drawn[:: math.ceil(drawn.size / MOST_CURVES)]]))
    return np.array(found)


def _name_series(ax: Axes, subject: Subject, colours: list[Any]) -> None:
    from matplotlib.lines import Line2D

    labels = [literal(label, 30) for label in subject.labels]
    if not labels:
        title, names = "prediction", [name.replace("_", " ") for name in subject.names]
    elif len(colours) == 1:
        title, names = f"probability of {labels[-1]}", []
    else:
        title, names = "probability", [f"≥ {label}" for label in labels[1:]] if subject.ordered else labels
    ax.set_ylabel(title)
    if 1 < len(names) <= MOST_SERIES:
        keys = [Line2D([], [], color=colour, linewidth=2.2) for colour in colours]
        ax.legend(keys, names, frameon=False, fontsize=9, ncols=4, loc="lower left", bbox_to_anchor=(0, 1))


def _draw_curves(
    ax: Axes, column: Column, grid: np.ndarray, seen: np.ndarray, curves: np.ndarray, colours: list[Any]
) -> str:
    """Draw steps, which take each value up to and including its point. Return words for the axis's unit."""
    from matplotlib import dates
    from matplotlib.collections import LineCollection

    rug, unit = np.quantile(seen, np.linspace(0, 1, RUG_MARKS), method="nearest"), ""
    rug = rug[(grid[0] <= rug) & (rug <= grid[-1])]
    if column.kind in ("date", "datetime"):
        grid, rug = (dates.date2num(decode(Column("", "datetime"), values)) for values in (grid, rug))
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator())
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    elif column.kind in TIME_KINDS:
        fitting = (pair for pair in wording.UNITS if np.abs(grid).max() > 2 * pair[1])
        name, size = next(fitting, ("second", SECOND))
        grid, rug, unit = grid / size, rug / size, f" in {name}s"
    shown = curves[:, 1:].reshape(len(grid), -1).T  # the series take turns, as the colours do
    thin: dict[str, Any] = {"alpha": 0.16, "linewidths": 0.7}
    for heights, style in (shown, thin), (curves[:, 0].T, {"linewidths": 2.4, "gid": "mean"}):
        corners = np.broadcast_arrays(grid.repeat(2)[:-1], heights.repeat(2, axis=1)[:, 1:])
        ax.add_collection(
            LineCollection(list(np.dstack(corners)), colors=colours, joinstyle="round", **style)
        )
    foot = ax.get_xaxis_transform()
    ax.plot(rug, np.zeros(len(rug)), "|", markersize=10, mew=0.6, color=MUTED, alpha=0.4, transform=foot)
    ax.grid(axis="y", color=FAINT, linewidth=0.5)
    ax.margins(x=0.01)
    ax.autoscale_view()
    return unit


def _side_axes(ax: Axes, count: int) -> Axes:
    """Axes for `count` strips, in room taken from the right of `ax`."""
    box = ax.get_position()
    whole = (
        ax.get_subplotspec()
        or ax.figure.add_gridspec(left=box.x0, right=box.x1, bottom=box.y0, top=box.y1)[0]
    )
    parts = whole.subgridspec(1, 2, width_ratios=(1, min(0.12 * count, 0.8)), wspace=0.03)
    ax.set_subplotspec(parts[0])
    side = ax.figure.add_subplot(parts[1], sharey=ax)
    tidy(side)
    side.spines["left"].set_visible(False)
    side.tick_params(left=False, labelleft=False)
    return side


def _draw_strips(
    ax: Axes, column: Column, points: np.ndarray, curves: np.ndarray, colours: list[Any]
) -> None:
    """For values with no order: a strip of dots for each, and a bar at their mean."""
    places, shown, width = np.arange(len(points)), curves[:, 1:], 0.8 / len(colours)
    spread = np.random.default_rng(0).uniform(-0.35, 0.35, shown.shape[1]) * width
    centres = (places - 0.4)[:, None] + (np.arange(len(colours)) + 0.5) * width  # (points, series)
    starts, means = centres.ravel() - width / 2, curves[:, 0].ravel()
    ax.hlines(means, starts, starts + width, colors=colours, linewidth=2.4, zorder=3, gid="mean")
    dots = centres[:, None] + np.reshape(spread, (-1, 1))
    ax.scatter(dots.ravel(), shown.ravel(), 4, alpha=0.25, linewidths=0).set_facecolor(colours)
    names = [literal(wording.value(column, point), 20) for point in points]
    room = ax.bbox.width / ax.figure.dpi * CHARACTERS_PER_INCH
    slanted: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    crowded = any((len(a) + len(b)) / 2 + 1 > room / len(names) for a, b in pairwise(names))
    ax.set_xticks(places, names, **(slanted if crowded else {}))
    ax.set_xlim(-0.5, len(points) - 0.5)
    ax.grid(axis="y", color=FAINT, linewidth=0.5)
