"""Fixtures for the operators of ai.onnx.ml."""

from typing import Any

import numpy as np
from bundle import Bundle
from cases import Array
from onnx.numpy_helper import from_array

MODES = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")
FEATURES, DEPTH = 4, 4


class Classical(Bundle):
    def __init__(self, seed: int, version: int = 4) -> None:
        super().__init__(seed)
        self.more_opsets["ai.onnx.ml"] = version

    def ml(self, op: str, x: str, expected: int | list[Array] = 1, /, **attributes: Any) -> None:
        self.add(op, [x], expected, domain="ai.onnx.ml", **attributes)

    def reals(self, count: int) -> list[float]:
        return [float(x) for x in self.random.standard_normal(count).astype("f4")]

    def coarse(self, shape: list[int], dtype: Any = np.float32) -> Array:
        """Features and thresholds that often meet, or are not finite."""
        return self.random.choice([-1, -0.5, 0, 0.1, 0.5, 1, np.inf, -np.inf], shape).astype(dtype)

    def with_gaps(self, rows: int, dtype: Any = np.float32) -> str:
        x = self.coarse([rows, FEATURES], dtype)
        x[self.random.random(x.shape) < 0.15] = np.nan
        return self.given(x, free=[0])


def features() -> Bundle:
    b = Classical(1)
    x, gaps = b.given(b.data([5, 4]) * [[1], [0], [1], [1], [1]], "f", [0]), b.with_gaps(6)
    whole = b.given(b.data([5, 4], np.int64) // 4, free=[0])
    for each in (x, whole, b.given(b.data([4], np.float64))):
        b.ml("Scaler", each, offset=b.reals(4), scale=b.reals(4))
        b.ml("Normalizer", each, norm="L2")
    b.ml("Scaler", gaps, offset=[0.5], scale=[2.0])
    b.ml("Normalizer", x, norm="L1")
    b.ml("Normalizer", x, norm="MAX")
    b.ml("Imputer", gaps, imputed_value_floats=b.reals(4), replaced_value_float=np.nan)
    b.ml("Imputer", gaps, imputed_value_floats=[7.0], replaced_value_float=0.5)
    b.ml("Imputer", whole, imputed_value_int64s=[5, 6, 7, 8], replaced_value_int64=-1)
    b.add("FeatureVectorizer", [x, x, x], domain="ai.onnx.ml", inputdimensions=[2, 4, 5])
    b.ml("OneHotEncoder", whole, cats_int64s=[2, -1, 0])
    b.ml("OneHotEncoder", b.given([1.5, np.nan, 0], "f"), cats_int64s=[0, 1])
    b.ml("OneHotEncoder", whole, cats_int64s=list(range(-4, 5)), zeros=0)
    b.ml("LabelEncoder", whole, keys_int64s=[1, -2], values_floats=[0.5, 3.0], default_float=9.0)
    b.ml("LabelEncoder", gaps, keys_floats=[np.nan, 0.5], values_int64s=[3, 2**40])
    tensors = {"keys": [0, 1], "values": [0.1, 0.2], "default": [0.3]}
    b.ml(
        "LabelEncoder",
        whole,
        **{f"{k}_tensor": from_array(np.array(v)) for k, v in tensors.items()},
    )
    b.ml("ZipMap", x, [b.inputs[x]], classlabels_strings=list("abcd"))
    for metric in ("euclidean", "sqeuclidean"):
        b.add("CDist", [x, b.constant(b.data([9, 4]))], domain="com.microsoft", metric=metric)
    return b


def support_vectors(b: Classical, kernel: str, count: int) -> dict[str, Any]:
    vectors = b.reals(count * FEATURES)
    return {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0], "support_vectors": vectors}


def predictors() -> Bundle:
    b = Classical(2)
    x = b.given(b.data([9, FEATURES]))
    three = {"coefficients": b.reals(3 * FEATURES), "intercepts": b.reals(3)}
    for transform in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"):
        b.ml(
            "LinearClassifier", x, 2, classlabels_ints=[7, 3, 5], post_transform=transform, **three
        )
    b.ml("LinearRegressor", x, targets=3, **three)
    chances = {"coefficients": [0.1] * FEATURES, "intercepts": [0.52], "post_transform": "PROBIT"}
    b.ml("LinearRegressor", x, **chances)
    one = {"coefficients": b.reals(FEATURES)}
    b.ml("LinearClassifier", x, 2, classlabels_ints=[4, 9], intercepts=[0.1], **one)
    b.ml("SVMRegressor", x, rho=[0.3], kernel_params=[0.0] * 3, **one)
    for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID"):
        machine = support_vectors(b, kernel, 5) | {"coefficients": b.reals(5), "rho": [0.1]}
        b.ml("SVMRegressor", x, n_supports=5, one_class=int(kernel == "LINEAR"), **machine)
    for counts in ([3, 2], [1, 2, 1, 1]):
        classes, pairs = len(counts), len(counts) * (len(counts) - 1) // 2
        machine = support_vectors(b, "RBF", sum(counts)) | {
            "coefficients": b.reals((classes - 1) * sum(counts)),
            "rho": [0.2 * each for each in b.reals(pairs)],
            "vectors_per_class": counts,
            "classlabels_ints": [8, 6, 4, 2][:classes],
        }
        b.ml("SVMClassifier", x, 2, **machine)
        b.ml("SVMClassifier", x, 2, prob_a=[-3.0] * pairs, prob_b=b.reals(pairs), **machine)
    return b


def named_trees(b: Classical, prefix: str, targets: int, positive: bool = False) -> dict[str, Any]:
    """Seven trees, of which one is a lone leaf. A leaf votes for some of the targets."""
    nodes: list[tuple[Any, ...]] = []
    votes: list[tuple[Any, ...]] = []

    def grow(tree: int, number: int, depth: int) -> int:
        """Returns the next free number."""
        if depth == 0 or (depth < DEPTH and b.random.random() < 0.2):
            nodes.append((tree, number, 0, "LEAF", 0.0, 0, 0, 0))
            for target in b.random.permutation(targets)[: b.pick(1, 2, 3)]:
                weight = b.random.uniform(0, 0.14) if positive else b.reals(1)[0]
                votes.append((tree, number, int(target), weight))
            return number + 1
        at = len(nodes)
        nodes.append(())
        no = grow(tree, number + 1, depth - 1)
        test = (b.pick(*range(FEATURES)), f"BRANCH_{b.pick(*MODES)}", float(b.coarse([1])[0]))
        nodes[at] = (tree, number, *test, number + 1, no, b.pick(0, 1))
        return grow(tree, no, depth - 1)

    for tree in range(7):
        grow(tree, 0, DEPTH if tree != 3 else 0)
    fields = ["treeids", "nodeids", "featureids", "modes", "values", "truenodeids", "falsenodeids"]
    names = [f"nodes_{field}" for field in (*fields, "missing_value_tracks_true")]
    names += [f"{prefix}_{field}" for field in ("treeids", "nodeids", "ids", "weights")]
    columns = (*zip(*nodes, strict=True), *zip(*votes, strict=True))
    return dict(zip(names, map(list, columns), strict=True))


def trees() -> Bundle:
    b = Classical(3)
    many, few = b.with_gaps(300), b.with_gaps(40)
    for x, function in ((many, "SUM"), (few, "AVERAGE"), (few, "MIN"), (few, "MAX")):
        forest = named_trees(b, "target", 4) | {"base_values": b.reals(4)}
        b.ml("TreeEnsembleRegressor", x, n_targets=4, aggregate_function=function, **forest)
    wide, whole = b.with_gaps(40, np.float64), b.given(b.data([9, FEATURES], np.int64) // 9)
    b.ml("TreeEnsembleRegressor", wide, n_targets=1, **named_trees(b, "target", 1))
    for x, labels, transform, base in (
        (few, [5, 2], "NONE", {}),
        (whole, [5, 2], "LOGISTIC", {"base_values": [0.2]}),
        (few, [5, 2, 9], "SOFTMAX", {"base_values": b.reals(3)}),
    ):
        forest = named_trees(b, "class", 3 if labels[2:] else 1, transform == "NONE") | base
        forest |= {"classlabels_int64s": labels, "post_transform": transform}
        b.ml("TreeEnsembleClassifier", x, 2, **forest)
    return b


def tree_ensemble() -> Bundle:
    """Three full trees of seven splits, each listed depth first, which is the order in which ONNX
    Runtime takes the sets of members. Children from 7 on are leaves."""
    b = Classical(4, version=5)
    for dtype, function in ((np.float32, 1), (np.float64, 0)):
        modes = b.random.permutation(np.arange(21, dtype=np.uint8) % 7)
        # ONNX Runtime cuts a feature to an integer here, so it would find 0.5 in a set with 0.
        sets = [[*b.random.choice([-3, -1, 1, 2, 3, 40], n, False), np.nan] for n in (1, 3, 5)]
        forest: dict[str, Any] = {"tree_roots": [0, 7, 14], "n_targets": 2}
        for side, own in (("true", [1, 2, 7, 9, 5, 11, 13]), ("false", [4, 3, 8, 10, 6, 12, 14])):
            children = [(tree, at) for tree in range(3) for at in own]
            forest[f"nodes_{side}leafs"] = [int(at >= 7) for _, at in children]
            forest[f"nodes_{side}nodeids"] = [
                8 * tree + at - 7 if at >= 7 else 7 * tree + at for tree, at in children
            ]
        forest |= {
            "nodes_modes": from_array(modes),
            "nodes_featureids": b.sizes(21, 0, FEATURES - 1),
            "nodes_splits": from_array(b.coarse([21], dtype)),
            "nodes_missing_value_tracks_true": b.sizes(21, 0, 1),
            "membership_values": from_array(np.concatenate(sets).astype(dtype)),
            "leaf_targetids": b.sizes(24, 0, 1),
            "leaf_weights": from_array(np.array(b.reals(24), dtype)),
        }
        b.ml("TreeEnsemble", b.with_gaps(120, dtype), aggregate_function=function, **forest)
    return b


def bundles() -> dict[str, Bundle]:
    return {make.__name__: make() for make in (features, predictors, trees, tree_ensemble)}
