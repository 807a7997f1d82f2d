"""A fitted tree as HTML."""

import base64
import html
import io
from importlib.util import find_spec
from typing import Any

from treecore_py.export.rules import write_text
from treecore_py.export.subject import subject_of

MOST_LEAVES = 30


def tree_html(estimator: Any) -> str:
    """A picture of the tree's top; or its first lines of text, where matplotlib is not installed."""
    subject, title = subject_of(estimator, by_leaf=True), html.escape(repr(estimator))
    if find_spec("matplotlib") is None:
        lines = write_text(subject, None).split("\n")
        text = "\n".join(lines[: 2 * MOST_LEAVES] + ["..."] * (len(lines) > 2 * MOST_LEAVES))
        return f"<pre>{title}\n{html.escape(text)}</pre>"

    from matplotlib.figure import Figure

    from treecore_py.export.plots.tree import draw_tree

    figure, picture = Figure(), io.BytesIO()  # unknown to pyplot, which would show it a second time
    draw_tree(figure, subject, 0, MOST_LEAVES)
    figure.savefig(picture, format="svg")
    source = "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
    return f'<pre>{title}</pre><img alt="The fitted tree" style="max-width: 100%" src="{source}">'
