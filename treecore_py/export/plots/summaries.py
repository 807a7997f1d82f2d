"""Plots of a model as a whole: which columns matter, and how its size was chosen."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from treecore_py.export import wording
from treecore_py.export.plots.style import (
    ACCENT,
    DISTINCT,
    FAINT,
    MUTED,
    axes_or_new,
    check_count,
    figure_of,
    literal,
)
from treecore_py.export.subject import model_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_BARS = 300
MOST_MARKS = 60


def plot_importances(
    estimator: Any, importances: Any = None, *, max_columns: int = 20, ax: Axes | None = None
) -> Figure:
    """Draw each column's share of the gain of all splits, largest first. Aggregates count by family.

    `importances` draws other figures instead: a number for each column, such as `oob_importances_`, or a
    mapping from names to numbers. Columns past `max_columns` share the last bar.

    >>> import treecore_py as tc
    >>> from sklearn.datasets import load_wine
    >>> model = tc.ForestClassifier(n_estimators=10).fit(*load_wine(return_X_y=True, as_frame=True))
    >>> figure = tc.plot_importances(model)
    """
    from matplotlib.ticker import PercentFormatter

    check_count("max_columns", max_columns, MOST_BARS)
    names, values = _named_importances(estimator, importances)
    order = np.argsort(-values, kind="stable")
    shown, rest = order[:max_columns], order[max_columns:]
    titles = [literal(names[k], 48) for k in shown] + [f"{len(rest):,} more, together"] * bool(len(rest))
    lengths = np.append(values[shown], values[rest].sum())[: len(titles)]

    ax = axes_or_new(ax, 5 + 0.065 * max(map(len, titles), default=0), 0.8 + 0.25 * len(titles))
    bars = ax.barh(range(len(titles)), lengths, 0.7, color=[ACCENT] * len(shown) + [FAINT])
    ax.bar_label(bars, fmt="{:.1%}" if importances is None else "{:.3g}", padding=3, size=8, color=MUTED)
    ax.set_yticks(range(len(titles)), titles)
    ax.tick_params(left=False)
    ax.margins(x=0.14)
    ax.set_ylim(len(titles) - 0.4, -0.6)
    ax.set_xlabel("share of the gain" if importances is None else "importance")
    if importances is None:
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        ax.locator_params(axis="x", steps=[1, 2, 5, 10])
    return figure_of(ax)


def _named_importances(estimator: Any, given: Any) -> tuple[list[str], np.ndarray]:
    model = model_of(estimator)
    names = [wording.label(name) for name in model.schema.names]
    if given is None:
        linked = model.linkage is not None
        given = estimator.linked_importances() if linked else estimator.feature_importances_
    if hasattr(given, "keys"):
        names, given = [str(name) for name, _ in given.items()], [value for _, value in given.items()]
    values = np.asarray(given, np.float64)
    if values.shape != (len(names),) or not np.isfinite(values).all():
        raise ValueError(f"importances must be a finite number for each of {len(names)} columns")
    return names, values


def plot_pruning(estimator: Any, *, ax: Axes | None = None) -> Figure:
    """Draw a single tree's held-out loss and training impurity against its size, and mark the size it has.

    The band is one standard error either side. A tree whose sizes were not scored shows the impurity alone.

    >>> import treecore_py as tc
    >>> from sklearn.datasets import load_diabetes
    >>> figure = tc.plot_pruning(tc.TreeRegressor(random_state=0).fit(*load_diabetes(return_X_y=True)))
    """
    from matplotlib.ticker import LogLocator, NullFormatter

    if not hasattr(type(estimator), "pruning_path_"):
        raise TypeError(f"plot_pruning takes a single tree, and a {type(estimator).__name__} is not pruned")
    path, size = estimator.pruning_path_, estimator.n_leaves_
    scored = np.isfinite(path["loss"])
    sizes, loss, error = (path[name][scored] for name in ("n_leaves", "loss", "standard_error"))

    ax = axes_or_new(ax, 6.5, 4)
    ax.plot(path["n_leaves"], path["impurity"], color=MUTED, linewidth=1.2, label="training impurity")
    if scored.any():
        ax.fill_between(sizes, loss - error, loss + error, color=ACCENT, alpha=0.18, linewidth=0)
        marker = "o" if len(sizes) <= MOST_MARKS else ""
        ax.plot(sizes, loss, color=ACCENT, marker=marker, markersize=3.5, label="held-out loss ± 1 s.e.")
    chosen = f"this tree: {size:,} {'leaf' if size == 1 else 'leaves'}"
    ax.axvline(size, color=DISTINCT[1], linestyle="--", linewidth=1.2, label=chosen)
    largest = path["n_leaves"].max()
    ax.set(xscale="log", xlabel="leaves", xlim=(0.9, 1.1 * max(largest, 2)))
    ax.xaxis.set_major_locator(
        LogLocator(subs=range(1, 10) if largest < 12 else (1, 2, 5) if largest < 1500 else (1,))
    )
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.grid(axis="y", color=FAINT, linewidth=0.5)
    ax.legend(frameon=False, fontsize=9, ncols=3, loc="lower left", bbox_to_anchor=(0, 1))
    return figure_of(ax)
