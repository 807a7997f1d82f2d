"""From Treelite's form to the flat model. The field names are those of Treelite's format, version 4."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from treecore_py.model.model import Link, Model
from treecore_py.model.trees import LEAF, SUBSET, THRESHOLD, Lists, Trees, offsets
from treecore_py.review.foreign.source import Source, refusal

KINDS = np.array([LEAF, THRESHOLD, SUBSET], np.uint8)  # by Treelite's node_type
LINKS: dict[str, Link] = {
    "identity": "identity",
    "identity_multiclass": "shares",
    "exponential": "exp",
    "sigmoid": "logit",
    "softmax": "softmax",
}
OTHER_OUTPUTS = {
    "signed_square": "LightGBM's reg_sqrt",
    "multiclass_ova": "LightGBM's multiclassova objective",
    "logarithm_one_plus_exp": "LightGBM's cross_entropy_lambda objective",
    "hinge": "XGBoost's binary:hinge objective",
}


def flatten(source: Source) -> Model:
    header = source.ensemble.get_header_accessor().get_field
    link, baseline = _link(source, header("postprocessor")), np.array(header("base_scores"), np.float64)
    if header("num_target")[0] > 1 and link not in ("identity", "sorted"):
        raise refusal(f"several targets under the {link} link")
    output = np.maximum(np.maximum(header("target_id"), header("class_id")), 0).astype(np.int32)
    width = int(np.prod(header("leaf_vector_shape")))
    baseline = baseline[: int(header("num_target")[0] * header("num_class").max())]
    divisor = np.count_nonzero(output == 0) if header("average_tree_output")[0] else 1
    classes = source.classes
    if classes is None and link in ("logit", "softmax"):
        classes = np.arange(max(2, len(baseline)))

    nodes = _Nodes(source)
    values = nodes.values(width) * source.scale
    if link == "softmax" and len(baseline) == 2:  # the difference of the two scores is one logit
        signs = np.repeat(2 * output - 1, np.diff(nodes.start))[nodes.kind == LEAF]
        values = np.diff(values) if width == 2 else values * signs[:, None]
        link, baseline, output = "logit", np.diff(baseline), np.zeros_like(output)
    directions = np.zeros(len(source.schema.columns), np.int8)
    directions[: len(source.directions)] = source.directions
    for j, column in source.schema.special.items():
        if directions[j] and column.kind == "category":
            raise refusal(f"a monotone constraint on {column.name!r}, which the model splits as unordered")
    return Model(
        source.schema,
        nodes.trees(output, values),
        baseline * source.scale * divisor,
        directions,
        link,
        float(divisor),
        None if classes is None else np.array(classes),
        np.zeros(1) if link == "logit" else None,
    )


def _link(source: Source, postprocessor: str) -> Link:
    if postprocessor not in LINKS:
        raise refusal(OTHER_OUTPUTS.get(postprocessor, f"the output transform {postprocessor!r}"))
    if source.classes is not None and LINKS[postprocessor] in ("identity", "exp"):
        raise refusal("a classifier whose objective gives no probabilities: convert its booster instead")
    return "sorted" if source.sorts else LINKS[postprocessor]


class _Nodes:
    """The nodes of all trees, each tree in level order with siblings side by side.

    A category split has its listed codes on the left, whichever side they were on.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.accessors = [source.ensemble.get_tree_accessor(t) for t in range(source.ensemble.num_tree)]
        if not self.accessors:
            raise refusal("a model with no trees")
        types = [tree.get_field("node_type") for tree in self.accessors]
        kind, self.sizes = KINDS[np.concatenate(types)], np.array(list(map(len, types)))
        roots, self.owners = offsets(self.sizes)[:-1], np.repeat(np.arange(len(types)), self.sizes)
        children, self.swapped = (
            np.column_stack([self.joined("cleft"), self.joined("cright")]),
            kind == SUBSET,
        )
        if self.swapped.any():
            self.swapped &= self.joined("category_list_right_child") != 0
            children[self.swapped] = children[self.swapped, ::-1]
        children = children + np.repeat(roots, self.sizes)[:, None]

        levels = [roots]
        while len(levels[-1]):
            levels.append(children[levels[-1][kind[levels[-1]] != LEAF]].ravel())
        order = np.concatenate(levels)
        self.order = order[np.argsort(self.owners[order], kind="stable")]
        self.kind = kind[self.order]
        self.start = offsets(np.bincount(self.owners[order]))
        place = np.zeros(len(kind), np.int64)
        place[self.order] = np.arange(len(order)) - self.start[self.owners[self.order]]
        self.child = np.where(self.kind == LEAF, 0, place[children[self.order, 0]]).astype(np.int32)

    def joined(self, name: str) -> np.ndarray:
        """One field of every node, in Treelite's order. A tree may leave out a statistic."""
        parts = (tree.get_field(name) for tree in self.accessors)
        return np.concatenate(
            [p if len(p) else np.zeros(n, p.dtype) for p, n in zip(parts, self.sizes, strict=True)]
        )

    def runs(self, name: str, chosen: np.ndarray, *ends: str) -> list[np.ndarray]:
        """The items of a field that holds runs, then where the chosen nodes' runs have each of `ends`."""
        parts = [tree.get_field(name) for tree in self.accessors]
        shift = offsets([len(part) for part in parts])[self.owners[chosen]]
        places = (self.joined(f"{name}_{end}")[chosen].astype(np.int64) + shift for end in ends)
        return [np.concatenate(parts, dtype=np.float64), *places]

    def subsets(self, splits: np.ndarray) -> Lists:
        items, *ends = self.runs("category_list", splits, "begin", "end")
        return Lists.of(np.sort(items[begin:end]) for begin, end in zip(*ends, strict=True))

    def values(self, width: int) -> np.ndarray:
        leaves = self.order[self.kind == LEAF]
        if len(self.accessors[0].get_field("leaf_vector")):
            items, first = self.runs("leaf_vector", leaves, "begin")
            return sliding_window_view(items, width)[first]
        return self.joined("leaf_value")[leaves].astype(np.float64)[:, None]

    def trees(self, output: np.ndarray, values: np.ndarray) -> Trees:
        leaf, numeric, listed = (self.kind == kind for kind in (LEAF, THRESHOLD, SUBSET))
        feature = self.joined("split_index")[self.order].astype(np.int32)
        feature[leaf] = np.arange(len(values))
        threshold = np.zeros(len(feature))
        threshold[numeric] = self.source.thresholds(self.joined("threshold")[self.order[numeric]])
        threshold[listed] = np.arange(np.count_nonzero(listed))

        # A missing-value code goes where NaN does.
        gaps = ((self.joined("default_left") != 0) ^ self.swapped)[self.order] & ~leaf
        gap_bits = np.ones(len(self.source.schema.columns), np.uint16)
        for j, column in self.source.schema.special.items():
            gap_bits[j] = (2 << len(column.codes)) - 1
        return Trees(
            self.start,
            output,
            self.kind,
            feature,
            self.child,
            threshold,
            np.where(gaps, gap_bits[np.where(leaf, 0, feature)], 0).astype(np.uint16),
            self.joined(self.source.cover)[self.order].astype(np.float64),
            np.where(leaf, 0, self.joined("gain")[self.order].clip(0)).astype(np.float32),
            values,
            self.subsets(self.order[listed]) if listed.any() else Lists(),
        )
