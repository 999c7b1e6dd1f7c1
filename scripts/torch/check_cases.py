"""Compare hone with eager PyTorch on small models, each saved in every form that it has."""

import re
import sys
import tempfile
from pathlib import Path

import quantized_cases  # noqa: F401 (enrols its cases)
import script_cases  # noqa: F401
import torch
from harness import ALL_FORMS, Refusal, compare, file_name, follows_the_file, make_parser, save
from small_cases import CASES


def check(hone: str, name: str, form: str) -> bool:
    torch.manual_seed(0)
    case = CASES[name]()
    if form not in case.forms:
        return True
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, file_name(name, form))
        try:
            save(case, form, path)
            faults = compare(hone, case, form, path)
            if faults and form == "decomposed" and follows_the_file(hone, case, path):
                print(f"{name}, {form}: changed by export; ok against the saved program")
                return True
        except (Refusal, RuntimeError, ValueError) as error:
            faults = [str(error)]
    print(f"{name}, {form}:", "\n  ".join(["FAILED", *faults]) if faults else "ok", flush=True)
    return not faults


def main() -> None:
    arguments = make_parser(__doc__, ALL_FORMS).parse_args()
    names = [name for name in CASES if re.search(arguments.only, name)]
    passed = [check(arguments.hone, name, form) for name in names for form in arguments.forms]
    sys.exit(0 if passed and all(passed) else 1)


if __name__ == "__main__":
    main()
