"""A picture of one tree, with a chart of its leaves beside it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from treecore_py.export.conditions import Conditions
from treecore_py.export.leaves import Leaves, support
from treecore_py.export.plots.layout import FONT_SIZE, INDENT, LIFT, Branch, place, top_of_tree, wrap
from treecore_py.export.plots.style import ACCENT, FAINT, INK, MUTED, check_count, literal, palette, tidy
from treecore_py.export.rules import chosen_trees
from treecore_py.export.subject import Subject, subject_of
from treecore_py.model.trees import LEAF

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_LEAVES = 300
POINTS_PER_INCH = 72
MARGIN, HEADER, FOOTER, GUTTER = 8.0, 16.0, 24.0, 12.0
CHART_WIDTH, BAR_HEIGHT, KEY_HEIGHT = 130.0, 11.0, 15.0
BRANCH = "#9aa3b0"
GAP_MARK: dict[str, Any] = {"marker": "o", "ms": 5.5, "color": INK, "mfc": "white", "linestyle": "none"}
MOST_KEYS, MOST_OUTPUTS = 20, 9
DIGITS, FORMULA_LENGTH = 3, 110


def plot_tree(
    estimator: Any, tree: int = 0, *, max_leaves: int = 40, quantiles: Sequence[float] | None = None
) -> Figure:
    """Draw a tree, or tree number `tree` of an ensemble, with each leaf's class shares, value or quantiles.

    A larger tree is cut to its `max_leaves` heaviest branches, and each cut branch shows the mean of its
    leaves. The figure takes the size that its text needs.

    >>> import treecore_py as tc
    >>> from sklearn.datasets import load_iris
    >>> model = tc.TreeClassifier().fit(*load_iris(return_X_y=True, as_frame=True))
    >>> figure = tc.plot_tree(model)
    """
    from matplotlib import pyplot

    subject = subject_of(estimator, quantiles, by_leaf=True)
    check_count("max_leaves", max_leaves, MOST_LEAVES)
    tree = chosen_trees(subject.model, tree)[0]
    figure = pyplot.figure()
    draw_tree(figure, subject, tree, max_leaves)
    return figure


def draw_tree(figure: Figure, subject: Subject, tree: int, max_leaves: int) -> None:
    trees, conditions = subject.model.trees, Conditions(subject.model)
    branches = top_of_tree(conditions, int(trees.start[tree]), max_leaves)
    place(branches, _width)
    tips = [branch for branch in branches if not branch.child]
    leaves, counts = _summed_up(subject, tree, conditions, tips)
    rows, bottom = np.array([tip.y for tip in tips]), branches[0].above + branches[0].below
    chart = max(tip.end for tip in tips) + GUTTER

    figure.set_layout_engine("none")
    canvas = figure.add_axes((0, 0, 1, 1))
    canvas.set_axis_off()
    _draw_branches(canvas, branches, trees.weight, chart)
    charted = trees.slopes is None  # a linear leaf has no one value
    right = chart + (CHART_WIDTH + GUTTER) * charted
    for title, texts in _said(leaves).items():
        right = _text_column(
            canvas, right, rows, title, texts, "right" if leaves.codes is None and charted else "left"
        )
    right = _text_column(canvas, right, rows, "n", [support(trees.weight[tip.node]) for tip in tips])
    if counts.max() > 1:
        right = _text_column(canvas, right, rows, "leaves", [f"{count:,}" for count in counts])
    keys = _keys(leaves) + [("missing values go this way", GAP_MARK)] * any(b.takes_gaps for b in branches)
    low = _draw_keys(canvas, keys, bottom + FOOTER, right)

    width, height = right + MARGIN, low + HEADER + MARGIN
    figure.set_size_inches(width / POINTS_PER_INCH, height / POINTS_PER_INCH)
    canvas.set(xlim=(-MARGIN, right), ylim=(low + MARGIN, -HEADER))
    if charted:
        ax = canvas.inset_axes((chart, 0, CHART_WIDTH, bottom + 2), transform=canvas.transData)
        ax.set(ylim=(bottom + 2, 0), yticks=[])
        _draw_chart(ax, leaves, rows)


def _said(leaves: Leaves) -> dict[str, list[str]]:
    """The columns of text that give the leaves' predictions."""
    title = "prediction" if leaves.standalone else "adds"
    if leaves.codes is not None:
        return {title: [literal(words, 60) for words in leaves.classes()]}
    if leaves.subject.model.trees.slopes is not None:
        formulas = leaves.formulas(DIGITS, noted=False)
        return {title: [literal("\n".join(wrap(text, FORMULA_LENGTH, most_lines=2))) for text in formulas]}
    columns = leaves.rounded(DIGITS)
    if len(columns) == 1:
        return {title: columns[0]}
    titles = leaves.quantile_titles or [f"output {k}" for k in range(len(columns))]
    return dict(zip(titles, columns, strict=True)) if len(columns) <= MOST_OUTPUTS else {}


def _width(text: str) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size=FONT_SIZE)
    return 1.04 * max(
        text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n")
    )


def _summed_up(
    subject: Subject, tree: int, conditions: Conditions, tips: list[Branch]
) -> tuple[Leaves, np.ndarray]:
    """The tips as leaves, each holding the weighted mean of those under it, and how many those are."""
    trees, means, counts = subject.model.trees, [], []
    for tip in tips:
        level, under = np.array([tip.node]), []
        while len(level):
            is_leaf = trees.kind[level] == LEAF
            under.append(level[is_leaf])
            level = np.add.outer(conditions.left[level[~is_leaf]], [0, 1]).ravel()
        nodes = np.concatenate(under)
        weights = trees.weight[nodes] if len(nodes) > 1 and trees.weight[nodes].any() else None
        means.append(np.average(trees.values[trees.feature[nodes]], axis=0, weights=weights))
        counts.append(len(nodes))
    return Leaves(subject, np.array([tip.node for tip in tips]), np.array(means)), np.array(counts)


def _draw_branches(canvas: Axes, branches: list[Branch], weight: np.ndarray, chart: float) -> None:
    """A branch's thickness shows its share of the training weight."""
    from matplotlib.collections import LineCollection

    paths = [[(0.0, branches[0].y), (branches[0].end, branches[0].y)]]
    nodes = [branches[0].node]
    for parent in branches:
        for branch in parent.children(branches):
            paths.append([(branch.start, parent.y), (branch.start, branch.y), (branch.end, branch.y)])
            nodes.append(branch.node)
            text, x, y = literal("\n".join(branch.lines)), branch.start + INDENT, branch.y - LIFT + 1
            canvas.text(x, y, text, size=FONT_SIZE, color=INK, va="bottom", linespacing=1.1)
    widths = 0.7 + 4 * np.sqrt(weight[nodes] / (weight[nodes[0]] or 1))
    canvas.add_collection(LineCollection(paths, linewidths=widths, colors=BRANCH, joinstyle="round"))
    leaders = [[(tip.end, tip.y), (chart, tip.y)] for tip in branches if not tip.child]
    canvas.add_collection(LineCollection(leaders, linewidths=0.7, colors=BRANCH, linestyles=":"))
    marked = [branch for branch in branches if branch.takes_gaps]
    canvas.plot([branch.start for branch in marked], [branch.y for branch in marked], **GAP_MARK)


def _text_column(
    canvas: Axes, left: float, rows: np.ndarray, title: str, texts: list[str], align: str = "right"
) -> float:
    """Write a column of the table, and return where the next one starts."""
    width = max(map(_width, {title, *texts}))
    style: dict[str, Any] = {"size": FONT_SIZE, "va": "center_baseline", "ha": align, "linespacing": 1.0}
    x = left if align == "left" else left + width
    canvas.text(x, -HEADER / 4, title, color=MUTED, **style)
    style["color"] = MUTED if title in ("n", "leaves") else INK
    for y, text in zip(rows, texts, strict=True):
        canvas.text(x, y - FONT_SIZE / 2 * text.count("\n"), text, **style)
    return left + width + GUTTER


def _colours(leaves: Leaves) -> list[Any]:
    return palette(leaves.numbers.shape[1], leaves.subject.ordered)


def _keys(leaves: Leaves) -> list[tuple[str, dict[str, Any]]]:
    """What each colour of the chart stands for."""
    width = leaves.numbers.shape[1]
    if leaves.subject.quantiles or not 1 < width <= MOST_KEYS:
        return []
    marker, names = "o", [f"output {k}" for k in range(width)]
    if leaves.codes is not None:
        marker, names = "s", leaves.subject.labels
    return [
        (literal(name, 40), {"marker": marker, "color": colour})
        for name, colour in zip(names, _colours(leaves), strict=True)
    ]


def _draw_keys(canvas: Axes, keys: list[tuple[str, dict[str, Any]]], top: float, right: float) -> float:
    """Write the legend in as many lines as it needs, and return where it ends."""
    x, y = 0.0, top + KEY_HEIGHT / 2
    for text, style in keys:
        width = _width(text) + 2 * GUTTER
        if x and x + width > right:
            x, y = 0.0, y + KEY_HEIGHT
        canvas.plot([x + 4], [y], **style)
        canvas.text(x + GUTTER, y, text, size=FONT_SIZE, color=INK, va="center_baseline")
        x += width
    return y + KEY_HEIGHT / 2 if keys else top


def _draw_chart(ax: Axes, leaves: Leaves, rows: np.ndarray) -> None:
    tidy(ax)
    ax.spines["left"].set_visible(False)
    ax.tick_params(labelsize=FONT_SIZE - 1, labelcolor=MUTED)
    numbers, quantiles = leaves.numbers, leaves.subject.quantiles
    if leaves.codes is not None:
        ends, colours = np.cumsum(numbers, axis=1), _colours(leaves)
        tips, classes = held = np.nonzero(numbers)
        _draw_bars(
            ax, rows[tips], (ends - numbers)[held], ends[held], facecolors=[colours[k] for k in classes]
        )
        ax.set_xlim(0, 1)
        ax.set_xticks([0, 0.5, 1], ["0", "50%", "100%"])
        return
    ax.hlines(rows, 0, 1, transform=ax.get_yaxis_transform(), color=FAINT, linewidth=0.7, zorder=1)
    ax.grid(axis="x", color=FAINT, linewidth=0.5)
    ax.locator_params(axis="x", nbins=3)
    ax.margins(x=0.08)
    if quantiles and numbers.shape[1] > 1:
        _draw_spreads(ax, np.sort(numbers, axis=1), rows)
    else:
        for values, colour in zip(numbers.T, _colours(leaves), strict=True):
            ax.plot(values, rows, "o", color=colour, markersize=5.5)
    if not leaves.standalone:
        ax.axvline(0, color=MUTED, linewidth=0.8, zorder=1)


def _draw_bars(ax: Axes, rows: np.ndarray, starts: np.ndarray, ends: np.ndarray, **style: Any) -> None:
    """As one artist, since `barh` makes one for each bar."""
    from matplotlib.collections import PolyCollection

    x, y = (
        np.column_stack([starts, ends, ends, starts]),
        rows[:, None] + np.array([-1, -1, 1, 1]) * BAR_HEIGHT / 2,
    )
    ax.add_collection(PolyCollection(list(np.dstack([x, y])), linewidths=0, **style))


def _draw_spreads(ax: Axes, quantiles: np.ndarray, rows: np.ndarray) -> None:
    """A bar from the lowest quantile to the highest, darker between inner pairs; a tick at the middle."""
    pairs, odd = divmod(quantiles.shape[1], 2)
    for k in range(pairs):
        shade = 1 - 0.45 ** (1 / pairs)
        _draw_bars(ax, rows, quantiles[:, k], quantiles[:, -1 - k], facecolors=ACCENT, alpha=shade)
    ax.autoscale_view(scaley=False)
    if odd:
        ax.vlines(quantiles[:, pairs], rows - BAR_HEIGHT / 2, rows + BAR_HEIGHT / 2, color=INK, linewidth=1.5)
