"""A formula of contractions and transpositions in TBLIS."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from formula import Formula, flatten
from numpy_peer import Contraction, Step, contraction, in_order, require
from racing import Ways, allocate, with_temporaries
from runtimes import Arrays


def kernel_sets() -> list[str]:
    """TBLIS takes generic C on a processor that it does not know, so its x86 kernels are entered
    too. The empty name is its own choice."""
    flags = Path("/proc/cpuinfo").read_text().split()
    if os.environ.get("HONE_ISA") == "avx2":
        return ["haswell", "zen3"]
    return ["", *(name for name, flag in (("zen3", "avx2"), ("skx", "avx512vl")) if flag in flags)]


def steps_of(tblis: Any, c: Contraction) -> list[Step]:
    """Pair by pair, into arrays that are allocated beforehand."""
    require(c.out.dtype.name in ("float32", "float64"))
    if len(c.factors) == 1:
        return [partial(tblis.add, c.factors[0], c.out, c.letters[0], c.result, alpha=1, beta=0)]
    pending, steps = list(zip(c.factors, c.letters, strict=True)), list[Step]()
    for positions in c.path()[1:]:
        require(len(positions) == 2)
        (a, left), (b, right) = (pending.pop(i) for i in sorted(positions, reverse=True))
        out, kept = c.out, c.result
        if pending:
            needed = c.result + "".join(letters for _, letters in pending)
            kept = "".join(axis for axis in dict.fromkeys(left + right) if axis in needed)
            out = allocate(tuple(c.sizes[axis] for axis in kept), c.out.dtype)
        if set(left) ^ set(right) <= set(kept):
            steps.append(partial(tblis.mult, a, b, out, left, right, kept, alpha=1, beta=0))
        else:
            subscripts = f"{left},{right}->{kept}"
            steps.append(
                partial(tblis.contract, subscripts, a, b, out=out, allow_partial_trace=True)
            )
        pending.append((out, kept))
    return steps


def open_tblis(kernels: str, threads: int, formula: Formula, ports: Arrays) -> Ways:
    if kernels:
        os.environ["BLIS_ARCH_TYPE"] = kernels
    import pytblis

    pytblis.set_num_threads(threads)
    formula = flatten(formula)
    arrays = with_temporaries(formula, ports)
    stages = [contraction(array, body, arrays) for array, body in formula.stages()]
    steps = [step for stage in stages for step in steps_of(pytblis, stage)]
    return {f"{kernels or 'its own choice of'} kernels": in_order(steps)}
