"""Runs ONNX's node tests through hone. Fails on a wrong answer, a crash or a regression."""

import argparse
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import onnx
import report
from cases import Case, from_folder, from_package, is_ordinary
from verdict import Verdict, judge

ROOT = Path(__file__).resolve().parents[2]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hone", type=Path, default=ROOT / "build/hone")
    parser.add_argument("--data", type=Path, help="a folder of cases; else the onnx package's")
    parser.add_argument("--only", default="", help="run the cases that match this expression")
    parser.add_argument("--results", type=Path, required=True, help="a log of verdicts to write")
    parser.add_argument("--resume", action="store_true", help="skip what the log shows as sound")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    return parser.parse_args()


def read_known(suite: str, cases: list[Case]) -> dict[str, Verdict]:
    """The ordinary cases that are expected not to pass, and why."""
    entries = json.loads((ROOT / "tests/conformance/known.json").read_text())[suite]
    return {
        case.name: Verdict(entry["status"], entry["why"])
        for entry in entries
        for case in cases
        if re.fullmatch(entry["cases"], case.name)
    }


def is_sound(case: Case, verdict: Verdict, known: dict[str, Verdict]) -> bool:
    allowed = "pass" if is_ordinary(case) else "refused"
    return verdict.status in ("pass", known.get(case.name, Verdict(allowed)).status)


def run_cases(
    arguments: argparse.Namespace, cases: list[Case], known: dict[str, Verdict]
) -> dict[str, Verdict]:
    verdicts = {}
    if arguments.resume and arguments.results.exists():
        for entry in map(json.loads, arguments.results.read_text().splitlines()):
            verdicts[entry["name"]] = Verdict(entry["status"], entry["detail"])
    pending = [
        case
        for case in cases
        if case.name not in verdicts or not is_sound(case, verdicts[case.name], known)
    ]
    hone = arguments.hone.resolve()
    arguments.results.parent.mkdir(parents=True, exist_ok=True)
    mode = "a" if arguments.resume else "w"
    with ThreadPoolExecutor(arguments.jobs) as pool, arguments.results.open(mode) as log:
        judged = pool.map(lambda case: judge(hone, case), pending)
        for case, verdict in zip(pending, judged, strict=True):
            verdicts[case.name] = verdict
            print(json.dumps({"name": case.name} | asdict(verdict)), file=log, flush=True)
            if not is_sound(case, verdict, known):
                print(f"{case.name}: {verdict.status}: {verdict.detail}", flush=True)
    return verdicts


def main() -> int:
    arguments = parse_arguments()
    suite = "debian" if arguments.data else "package"
    found = from_folder(arguments.data) if arguments.data else from_package()
    cases = [case for case in found if re.search(arguments.only, case.name)]
    if not cases:
        raise SystemExit("no cases found; is libonnx-testdata installed?")
    known = read_known(suite, cases)
    verdicts = run_cases(arguments, cases, known)
    summary = report.summary(cases, verdicts)
    print(summary)
    if not all(is_sound(case, verdicts[case.name], known) for case in cases):
        return 1
    if not arguments.only:
        page = ROOT / "docs/operators.md"
        if arguments.data:
            table = report.operator_table(ROOT / "compiler/readers/onnx/operators", cases, verdicts)
            report.replace_block(page, "operators", table)
        else:
            summary = f"With onnx {onnx.__version__}, {summary}"
        failing = {name: why for name, why in known.items() if verdicts[name].status != "pass"}
        report.replace_block(page, suite, [summary, *report.exception_table(cases, failing)])
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
