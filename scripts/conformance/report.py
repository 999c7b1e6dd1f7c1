"""Rewrites the generated blocks of docs/operators.md."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from cases import Case, is_ordinary
from verdict import Verdict

TABLE_ROW = re.compile(r'\{"([A-Za-z.0-9]+)", (\d+), \w+')


def replace_block(page: Path, name: str, lines: list[str]) -> None:
    head, opening, rest = page.read_text().partition(f"<!-- {name} -->\n")
    _, closing, tail = rest.partition(f"<!-- end {name} -->")
    if not closing:
        raise SystemExit(f"{page} has no block named {name}")
    page.write_text(head + opening + "\n".join(lines) + "\n" + closing + tail)


def operator_table(sources: Path, cases: list[Case], verdicts: dict[str, Verdict]) -> list[str]:
    versions = defaultdict(list)
    for source in sources.rglob("*.c"):
        for name, since in TABLE_ROW.findall(source.read_text()):
            versions[name].append(int(since))
    total: Counter[str] = Counter()
    passed: Counter[str] = Counter()
    for case in filter(is_ordinary, cases):
        for name in {node.op_type for node in case.model.graph.node}:
            total[name] += 1
            passed[name] += verdicts[case.name].status == "pass"
    rows = [
        f"| {name} | {min(since)} | {f'{passed[name]} of {total[name]}' if total[name] else ''} |"
        for name, since in sorted(versions.items())
    ]
    return ["| Operator | From opset | Debian cases passed |", "| --- | --- | --- |", *rows]


def summary(cases: list[Case], verdicts: dict[str, Verdict]) -> str:
    ordinary = Counter(verdicts[case.name].status for case in cases if is_ordinary(case))
    other = Counter(verdicts[case.name].status for case in cases if not is_ordinary(case))
    share = 100 * ordinary["pass"] / max(ordinary.total(), 1)
    return (
        f"{ordinary['pass']} of {ordinary.total()} ordinary cases pass ({share:.1f}%). "
        f"Of the {other.total()} others, {other['pass']} pass and {other['refused']} are refused."
    )


def exception_table(cases: list[Case], known: dict[str, Verdict]) -> list[str]:
    names = defaultdict(list)
    for case in cases:
        if verdict := known.get(case.name):
            names[verdict.status, verdict.detail].append(f"`{case.name.removeprefix('test_')}`")
    rows = [f"| {', '.join(group)} | {status} | {why} |" for (status, why), group in names.items()]
    return ["", "| Cases | Result | Why |", "| --- | --- | --- |", *rows] if rows else []
