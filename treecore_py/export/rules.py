"""A model's trees as indented text, and as a table of rules."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from treecore_py.export import wording
from treecore_py.export.conditions import Conditions
from treecore_py.export.leaves import Leaves, support
from treecore_py.export.subject import Subject
from treecore_py.model.model import Model

DEEPEST_INDENT = 200  # keeps the text of a very deep tree in proportion to its nodes
LINK_WORDS = {
    "identity": "prediction = score",
    "exp": "prediction = exp(score)",
    "sorted": "predictions = the scores in ascending order",
    "softmax": "probabilities of {classes} = softmax(scores)",
    "shares": "probabilities of {classes} = scores",
    "at_least": "P(class >= c) for c in {upper} = scores",
    "logit": "P(class >= c) for c in {upper} = sigmoid(score - cut), with cuts {cuts}",
}


def chosen_trees(model: Model, tree: int | None) -> range:
    """All trees, or the one that the user has named."""
    every = range(len(model.trees))
    if tree is None:
        return every
    if not isinstance(tree, int | np.integer) or not -len(every) <= tree < len(every):
        raise ValueError(f"tree must be a whole number below {len(every)}, the number of trees, not {tree!r}")
    return range(every[tree], every[tree] + 1)


def write_text(subject: Subject, tree: int | None) -> str:
    model, conditions = subject.model, Conditions(subject.model)
    blocks = [] if len(model.trees) == 1 or tree is not None else [_heading(subject)]
    for t in chosen_trees(model, tree):
        title = "all rows" if len(model.trees) == 1 else f"tree {t}"
        if model.trees.values.shape[1] < len(model.baseline):
            title += f", for score {model.trees.output[t]}"
        blocks.append("\n".join(_lines(conditions, Leaves.of_tree(subject, t), t, title)))
    return "\n\n".join(blocks)


def _heading(subject: Subject) -> str:
    """How the trees of an ensemble make a prediction."""
    model, labels = subject.model, subject.labels
    if subject.mixture:
        return f"The prediction is the mixture of the leaves reached in {len(model.trees):,} trees."
    total = f"the sum of {len(model.trees):,} trees"
    averaged = model.divisor == len(model.trees) and not model.baseline.any()
    if averaged and model.link in ("identity", "shares", "at_least"):
        what = "prediction is" if model.classes is None else "probabilities are"
        return f"The {what} the mean of {len(model.trees):,} trees."
    baseline = ", ".join(map(wording.number, model.baseline))
    total = f"({baseline}) + {total}" if len(model.baseline) > 1 else f"{baseline} + {total}"
    if model.divisor != 1:
        total = f"({total}) / {wording.number(model.divisor)}"
    cuts = [] if model.cuts is None else [wording.number(cut) for cut in model.cuts]
    lists = {
        name: f"({', '.join(items)})"
        for name, items in [("classes", labels), ("upper", labels[1:]), ("cuts", cuts)]
    }
    link = LINK_WORDS[model.link].format(**lists)
    if cuts == ["0"]:
        link = f"P({labels[1]}) = sigmoid(score)"
    return f"score{'s' * (len(model.baseline) > 1)} = {total}\n{link}"


@lru_cache(4096)
def _size(weight: float) -> str:
    return f"  [n = {support(weight)}]"


def _lines(conditions: Conditions, leaves: Leaves, tree: int, title: str) -> Iterator[str]:
    trees, nodes = conditions.trees, slice(*conditions.trees.start[tree : tree + 2].tolist())
    said = dict(zip((leaves.nodes - nodes.start).tolist(), leaves.words(digits=6), strict=True))
    edges, child = conditions.edges(tree), trees.child[nodes].tolist()
    edges[0], sizes = title, list(map(_size, trees.weight[nodes].tolist()))
    waiting = [(0, 0, "", "")]
    while waiting:
        node, depth, start, indent = waiting.pop()
        while node not in said:
            yield f"{start}{edges[node]}{sizes[node]}"
            node, depth = child[node], depth + 1
            if depth <= DEEPEST_INDENT:
                waiting.append((node + 1, depth, indent + "└─ ", indent + "   "))
                start, indent = indent + "├─ ", indent + "│  "
            else:
                waiting.append((node + 1, depth, f"{indent}└─ (depth {depth}) ", indent))
                start = f"{indent}├─ (depth {depth}) "
        yield f"{start}{edges[node]}: {said[node]}{sizes[node]}"


def rule_table(subject: Subject, tree: int | None) -> dict[str, np.ndarray]:
    conditions = Conditions(subject.model)
    parts = [_rules_of(subject, conditions, t) for t in chosen_trees(subject.model, tree)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} if parts else {}


def _rules_of(subject: Subject, conditions: Conditions, tree: int) -> dict[str, np.ndarray]:
    model, trees, leaves = subject.model, subject.model.trees, Leaves.of_tree(subject, tree)
    found, rules = zip(*conditions.rules(tree), strict=True)
    nodes, root = np.array(found), trees.start[tree]
    order = np.searchsorted(leaves.nodes, nodes)
    table = {} if len(trees) == 1 else {"tree": np.full(len(nodes), tree)}
    table |= {"leaf": nodes - root, "rule": np.array(rules, object), "support": trees.weight[nodes]}
    table["share"] = trees.weight[nodes] / (trees.weight[root] or np.nan)
    table |= {name: column[order] for name, column in _results(subject, leaves, tree).items()}
    if model.trees.impurity is not None:
        table["impurity"] = model.trees.impurity[nodes]
    return table


def _results(subject: Subject, leaves: Leaves, tree: int) -> dict[str, np.ndarray]:
    model, columns = subject.model, leaves.numbers.T
    if model.trees.slopes is not None:
        return {"formula": np.array(leaves.formulas(), object)}
    if not leaves.standalone:
        if len(columns) > 1:
            return {f"value_{k}": column for k, column in enumerate(columns)}
        output = {"output": np.full(len(leaves.nodes), model.trees.output[tree])}
        return (output if len(model.baseline) > 1 else {}) | {"value": columns[0]}
    if model.classes is None:
        return dict(zip(subject.names, columns, strict=True))
    shares = {subject.names[k]: columns[k] for k in np.argsort(model.classes)}
    return {"prediction": model.classes[leaves.codes], "purity": leaves.purity} | shares
