"""Where each branch of a drawn tree goes. The root is at the left, and every leaf has a row of its own.

A condition stands above its branch, which is as long as the text is wide, and each subtree has a band of rows
to itself. So nothing can overlap. Lengths are in points, and y runs downwards.
"""

import heapq
import textwrap
from collections.abc import Callable
from dataclasses import dataclass

from treecore_py.export.conditions import Conditions
from treecore_py.model.trees import LEAF

FONT_SIZE = 9
LINE_HEIGHT = 11.0
LINE_LENGTH, MOST_LINES = 26, 6  # characters and lines of a condition
INDENT, LIFT = 8.0, 4.0  # of a condition from the start of its branch
BELOW = 8.0  # the room under a branch
ROOT_LENGTH = 10.0
SIGNS = {"<=": " ≤\xa0", ">=": " ≥\xa0", "*": "\xa0*\xa0"} | {sign: f" {sign}\xa0" for sign in "<>+-"}


@dataclass
class Branch:
    """The line that leads to `node`, from (`start`, `y`) to (`end`, `y`)."""

    node: int
    lines: list[str]
    takes_gaps: bool = False
    child: int = 0  # the position of the first of two, or 0 for a tip
    start: float = 0.0
    end: float = ROOT_LENGTH
    y: float = 0.0
    above: float = 0.0  # how far its subtree reaches above `y`
    below: float = BELOW

    def children(self, branches: "list[Branch]") -> "list[Branch]":
        return branches[self.child : self.child + 2] if self.child else []


def top_of_tree(conditions: Conditions, root: int, most_tips: int) -> list[Branch]:
    """Branches, parents first. Splits are opened in order of their training weight."""
    trees, branches, waiting = conditions.trees, [Branch(root, [])], [(0.0, 0)]
    while waiting and len(branches) < 2 * most_tips - 1:
        parent = branches[heapq.heappop(waiting)[1]]
        if trees.kind[parent.node] == LEAF:
            continue
        parent.child = len(branches)
        key, *extents = conditions.split(parent.node)
        for node, extent in enumerate(extents, conditions.left.item(parent.node)):
            parts = extent.words(key)
            takes_gaps = parts[-1] == "missing"
            text = " or ".join(parts[: len(parts) - takes_gaps])
            if extent is extents[1] and len(key.name) > 2 * LINE_LENGTH:
                text = "otherwise"
            heapq.heappush(waiting, (-trees.weight[node], len(branches)))
            branches.append(Branch(node, _wrapped(text), takes_gaps))
    return branches


def _wrapped(text: str) -> list[str]:
    """Long conditions get longer lines. The longest lose their middle, since the threshold comes last."""
    lines = wrap(text, min(2 * LINE_LENGTH, max(LINE_LENGTH, len(text) // 3 + 6, *map(len, text.split(" ")))))
    return lines if len(lines) <= MOST_LINES else [*lines[: MOST_LINES - 2], "…", lines[-1]]


def wrap(text: str, width: int, most_lines: int | None = None) -> list[str]:
    """Lines that break before a sign, and never after one."""
    for sign, shown in SIGNS.items():
        text = text.replace(f" {sign} ", shown)
    return textwrap.wrap(text, width, break_on_hyphens=False, max_lines=most_lines, placeholder=" …")


def place(branches: list[Branch], width_of: Callable[[str], float]) -> None:
    """Set the position of every branch."""
    apart = {}
    for branch in reversed(branches):
        branch.above = LIFT + LINE_HEIGHT * max(1, len(branch.lines))
        if branch.child:
            upper, lower = branch.children(branches)
            apart[branch.node] = (upper.below + lower.above) / 2
            branch.above = max(branch.above, apart[branch.node] + upper.above)
            branch.below = apart[branch.node] + lower.below
    branches[0].y = branches[0].above
    for branch in branches:
        for side, child in zip((-1, 1), branch.children(branches), strict=False):
            child.start, child.y = branch.end, branch.y + side * apart[branch.node]
            child.end = child.start + 2 * INDENT + max(map(width_of, child.lines))
