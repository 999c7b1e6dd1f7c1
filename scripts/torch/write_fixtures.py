"""Write the .pt2 files that `make test` reads, with the results that eager PyTorch gives."""

import itertools
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness import (
    TYPES,
    Case,
    as_given,
    copied,
    expected,
    export,
    file_name,
    make_parser,
    tensors_in,
)
from small_cases import CASES, REFUSED, SCALARS, four_ways, operand
from torch.utils import _pytree

FIXTURES = {
    "exported": "promotion f64_constants max_pool1d pools images run_time_sizes in_place indexing "
    "control weights layers sequences encoder related_sizes guarded branches counted positions "
    "whole_steps attention_with_nan spectra boxes noise",
    "decomposed": "in_place layers encoder spectra",
    "strict": "branches",
}
AS_SAVED = "weights"  # the others are deflated, to keep them small


def save_without_paths(case: Case, form: str, path: Path) -> None:
    program = export(case, form)
    for module in program.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else []:
            node.meta = {"val": node.meta["val"]} if "val" in node.meta else {}
    torch.export.save(program, path)
    if not path.name.startswith(AS_SAVED):
        with zipfile.ZipFile(path) as archive:
            entries = {name: archive.read(name) for name in archive.namelist()}
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in entries.items():
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


def output_names(case: Case) -> list[str]:
    with torch.no_grad():
        leaves, _ = _pytree.tree_flatten_with_path(case.module(*copied(case.inputs)))
    paths = [
        [getattr(step, "key", getattr(step, "idx", "")) for step in path]
        for path, leaf in leaves
        if leaf is not None
    ]
    return [
        "_".join(map(str, path if path and isinstance(path[0], str) else ["output", *path]))
        for path in paths
    ]


def save_arrays(case: Case, inputs: tuple[Any, ...], stem: Path) -> None:
    names = [
        name
        for name in export(case, "exported").graph_signature.user_inputs
        if isinstance(name, str)
    ]
    for kind, keys, tensors in (
        ("inputs", names, tensors_in(as_given(case, inputs))),
        ("outputs", output_names(case), expected(case, inputs)),
    ):
        arrays = {key: x.numpy() for key, x in zip(keys, tensors, strict=True)}
        np.savez_compressed(f"{stem}.{kind}.npz", **arrays)


def describe(x: Any) -> str:
    """A tensor as TYPE:VALUE for rank 0 or TYPE:A,B,C, and a number as KIND:VALUE."""
    if not isinstance(x, torch.Tensor):
        return f"{type(x).__name__.capitalize()}:{x + 0}"
    name = next(name for name, dtype in TYPES.items() if dtype == x.dtype)
    digits = 17 if x.dtype == torch.float64 else 9
    return f"{name}:{','.join(f'{value:.{digits}g}' for value in x.flatten().tolist())}"


def promotion_table() -> str:
    """Each line has two operands, and then their add, mul, div and where."""
    tensors = [operand(dtype, rank) for dtype in TYPES.values() for rank in (1, 0)]
    pairs = [pair for pair in itertools.product([*tensors, *SCALARS], repeat=2) if tensors_in(pair)]
    rows = [(x, y, *four_ways(x, y, torch.tensor([True, False, True]))) for x, y in pairs]
    return "".join(" ".join(map(describe, row)) + "\n" for row in rows)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for form, names in FIXTURES.items():
        for name in names.split():
            torch.manual_seed(0)
            case = CASES[name]()
            save_without_paths(case, form, folder / file_name(name, form))
            for i, inputs in enumerate([case.inputs, *case.other_inputs]):
                save_arrays(case, inputs, folder / (f"{name}_{i}" if i else name))
    for name, make in REFUSED.items():
        torch.manual_seed(0)
        save_without_paths(make(), "exported", folder / file_name(name, "exported"))
    save_without_paths(
        REFUSED["counter"](), "decomposed", folder / file_name("counter", "decomposed")
    )
    (folder / "promotion.txt").write_text(promotion_table())


if __name__ == "__main__":
    main()
