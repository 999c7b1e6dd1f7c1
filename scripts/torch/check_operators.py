"""Run PyTorch's own samples of each operator through hone, and compare with eager PyTorch.

An operator that hone refuses is listed, and only a wrong result or a crash fails the check. Where
PyTorch's own run of a .pt2 file differs from eager mode, the file's result is right too.
"""

import collections
import random
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from harness import (
    EXPORTED,
    TYPES,
    Case,
    Function,
    Refusal,
    compare,
    expected,
    file_name,
    follows_the_file,
    make_parser,
    save,
    tensors_in,
)
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree

# Their results are random, left unset or, among equal elements, in an order that is not promised.
UNSPECIFIED = re.compile(r"empty|dropout|rrelu|rand|topk|max_unpool")
MOST_ELEMENTS = 5000


def as_case(operator: Any, samples: list[Any]) -> Case:
    """One model that applies the operator to each sample, with all their tensors as its inputs."""
    leaves, tree = _pytree.tree_flatten([((s.input, *s.args), s.kwargs) for s in samples])

    def apply(*inputs: torch.Tensor) -> tuple[Any, ...]:
        given = iter(inputs)
        filled = [next(given) if isinstance(x, torch.Tensor) else x for x in leaves]
        calls = _pytree.tree_unflatten(filled, tree)
        return tuple(_pytree.tree_leaves([operator(*args, **kwargs) for args, kwargs in calls]))

    inputs = tuple(x.detach().contiguous().clone() for x in tensors_in(leaves))
    return Case(
        Function(apply),
        inputs,
        tolerance=2e-4 if inputs and inputs[0].dtype == torch.float32 else None,
    )


def usable(operator: Any, sample: Any) -> bool:
    try:
        case = as_case(operator, [sample])
        tensors = [*case.inputs, *expected(case, case.inputs)]
    except Exception:
        return False
    return all(
        x.dtype in TYPES.values() and x.layout == torch.strided and x.numel() <= MOST_ELEMENTS
        for x in tensors
    )


def verdicts(hone: str, operator: Any, samples: list[Any], form: str) -> list[tuple[str, str]]:
    """A model that fails is halved until the samples to blame are found."""
    case = as_case(operator, samples)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, file_name("operator", form))
        try:
            save(case, form, path)
        except Exception:
            return [("unsaved", "")]
        try:
            faults = compare(hone, case, form, path)
            verdict = ("WRONG", faults[0]) if faults else ("right", "")
            if (
                faults
                and len(samples) == 1
                and form in EXPORTED
                and follows_the_file(hone, case, path)
            ):
                verdict = ("changed by export", faults[0])
        except Refusal as refusal:
            verdict = ("refused", str(refusal).split(": ", 2)[-1])
        except ValueError as refusal:
            verdict = ("refused", str(refusal))
        except RuntimeError as crash:
            verdict = ("WRONG", str(crash))
    if "these operators are not supported" in verdict[1]:
        return [("unknown", "")]
    if verdict[0] == "right":
        return [verdict] * len(samples)
    if len(samples) == 1:
        return [(verdict[0], f"{verdict[1]}\n    {samples[0].summary()[:300]}")]
    halves = samples[: len(samples) // 2], samples[len(samples) // 2 :]
    return [found for half in halves for found in verdicts(hone, operator, half, form)]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--types", nargs="+", choices=TYPES, default=["f32"])
    parser.add_argument("--samples", type=int, default=8, help="of each operator")
    parser.set_defaults(forms=["exported"])
    arguments = parser.parse_args()
    totals: collections.Counter[str] = collections.Counter()
    for operator in op_db:
        if UNSPECIFIED.search(operator.name) or not re.search(arguments.only, operator.full_name):
            continue
        torch.manual_seed(0)
        dtypes = [
            TYPES[name] for name in arguments.types if operator.supports_dtype(TYPES[name], "cpu")
        ]
        samples = [s for dtype in dtypes for s in operator.sample_inputs("cpu", dtype)]
        random.Random(0).shuffle(samples)
        samples = [s for s in samples[: arguments.samples] if usable(operator, s)]
        for form in arguments.forms if samples else []:
            found = verdicts(arguments.hone, operator, samples, form)
            totals.update(verdict for verdict, _ in found)
            for verdict, detail in found:
                if verdict != "right":
                    print(f"{operator.full_name}, {form}: {verdict} {detail}", flush=True)
    print(
        f"Samples: {totals['right']} right, {totals['refused']} refused, "
        f"{totals['changed by export']} changed by export, {totals['WRONG']} wrong."
    )
    print(f"Operators: {totals['unknown']} unknown, {totals['unsaved']} that PyTorch cannot save.")
    sys.exit(0 if totals["right"] and not totals["WRONG"] else 1)


if __name__ == "__main__":
    main()
