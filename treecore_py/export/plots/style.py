"""Colours, text and axes that all plots share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, MUTED, FAINT, ACCENT = "#222222", "#6b7280", "#d5d9e0", "#1f6fb4"
# Those who see few colours can still tell the first of these apart.
DISTINCT = [ACCENT, "#e8842c", "#2a9d78", "#c5629b", "#6fb7e6"]
DISTINCT += ["#d9bd2b", "#7a5ab5", "#8a5a3c", "#c23b3b", "#555555"]


def literal(text: str, most: int = 1000) -> str:
    """The user's text, cut to `most` characters, in a form that matplotlib does not read as mathematics."""
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")


def palette(count: int, ordered: bool) -> list[Any]:
    from matplotlib import colormaps

    if count > 2 and (ordered or count > len(DISTINCT)):
        return list(colormaps["viridis" if ordered else "turbo"](np.linspace(0.08, 0.82, count)))
    return DISTINCT[:count]


def tidy(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(color=MUTED, labelsize=9)
    ax.set_axisbelow(True)


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    from matplotlib import pyplot

    if ax is None:
        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    tidy(ax)
    return ax


def figure_of(ax: Axes) -> Figure:
    return ax.figure.figure  # the first may be a subfigure


def check_count(name: str, value: Any, most: int) -> None:
    if not isinstance(value, int | np.integer) or not 1 <= value <= most:
        raise ValueError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
