"""Race hone after a short job with TVM's MetaSchedule after a long search, on one thread."""

import hashlib
import re
import sys
from functools import partial
from pathlib import Path

from common import Hone, make_parser, save
from formula_cases import Case, build_with_hone, read_cases
from gcc_peer import reference
from racing import race
from tvm_formula import open_tvm, search_with_tvm


def searched_library(case: Case, seconds: float, folder: Path) -> Path:
    """A search is long, so its result is kept for as long as the formula is the same."""
    library = folder / f"tvm-{hashlib.sha256(case.text.encode()).hexdigest()[:16]}-{seconds:g}s.so"
    if not library.exists():
        print(f"TVM searches {case.name} for {seconds:g} s", flush=True)
        search_with_tvm(case.formula(), seconds, library)
    return library


def main() -> None:
    parser = make_parser(__doc__, tune=30, seconds=3)
    parser.add_argument("files", type=Path, nargs="+", help="formulas, or lists of einsum lines")
    parser.add_argument("--tvm-seconds", type=float, default=600, help="of TVM's search for each")
    parser.add_argument("--step", choices=["search"], help="stop after TVM's searches")
    arguments = parser.parse_args()
    arguments.work /= "metaschedule"
    hone, rows = Hone(arguments), []
    cases = [case for case in read_cases(arguments.files) if re.search(arguments.only, case.name)]
    libraries = {case: searched_library(case, arguments.tvm_seconds, hone.work) for case in cases}
    if arguments.step:
        return
    for case, library in libraries.items():
        ours, formula = build_with_hone(hone, case, 1, arguments.tune), case.formula()
        wanted = reference(formula, hone.work)
        results = race(
            formula, ours, {"TVM": partial(open_tvm, library)}, wanted, 1, arguments.time
        )
        for name, result in results.items():
            if result.failure:
                sys.exit(f"{name} failed on {case.name}: {result.failure}.")
        ms = {name: 1e3 * result.seconds for name, result in results.items()}
        times = ", ".join(f"{name} {each:.3f} ms" for name, each in ms.items())
        ratios = ", ".join(f"{name} {ms['TVM'] / ms[name]:.2f}" for name in ours)
        print(f"{case.name}: {times}. Speed over TVM's: {ratios}", flush=True)
        rows.append({"name": case.name, "tvm_seconds": arguments.tvm_seconds, "ms": ms})
        save(arguments.json, rows)


if __name__ == "__main__":
    main()
