"""The formulas and contractions that a benchmark is given, and hone's programs for them."""

import re
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from common import Hone
from formula import Formula, einsum_text, parse
from layers import read_workloads
from racing import Opener, open_hone


@dataclass(frozen=True)
class Case:
    kind: str  # formulas or contractions
    name: str
    source: str  # what hone is given
    text: str

    def formula(self) -> Formula:
        try:
            return parse(self.text)
        except (ValueError, IndexError) as error:
            sys.exit(f"{self.source}: {error}")


def read_cases(files: list[Path]) -> list[Case]:
    cases = []
    for file in files:
        if file.suffix == ".formula":
            cases.append(Case("formulas", file.stem, str(file), file.read_text("utf-8-sig")))
            continue
        for line in read_workloads([file], ""):
            if not line.startswith("einsum "):
                sys.exit(f"{file}: '{line}' is no contraction; `make bench` takes layers.")
            cases.append(Case("contractions", line, line, einsum_text(line)))
    for case in cases:  # before any time goes on tuning
        case.formula()
    return cases


def build_with_hone(hone: Hone, case: Case, threads: int, seconds: float) -> dict[str, Opener]:
    hone.use_own_records(re.sub(r"\W+", "_", case.name), threads, afresh=seconds > 0)
    hone.tune([case.source], threads, seconds)
    return {
        name: partial(open_hone, hone.compile([case.source], name, threads, tuned).folder)
        for name, tuned in (("tuned", True), ("untuned", False))
    }
