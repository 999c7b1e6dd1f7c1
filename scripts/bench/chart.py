"""Draw the figures that `make bench-models JSON=FILE` saved, as an SVG on standard output."""

import argparse
import json
from html import escape
from pathlib import Path
from typing import Any

COLOURS = {"tuned": "#d9480f", "ORT": "#868e96", "OpenVINO": "#4c8bc2"}
NAMES = {"tuned": "hone", "ORT": "ONNX Runtime", "OpenVINO": "OpenVINO"}
LEFT, TOP, PANEL, BAR, GROUP = 150, 66, 320, 11, 44

Row = dict[str, Any]


def text(x: float, y: float, words: str, extra: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {extra}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, who: str) -> str:
    size = f'width="{width:.0f}" height="{BAR - 1}"'
    return f'<rect x="{x:.0f}" y="{y:.0f}" {size} fill="{COLOURS[who]}"/>'


def speed(row: Row, who: str) -> float:
    return float(row["results"]["ORT"]["seconds"] / row["results"][who]["seconds"])


def panel(rows: list[Row], left: float, scale: float) -> list[str]:
    threads = rows[0]["threads"]
    parts = [text(left, TOP - 8, f"{threads} thread{'s' * (threads > 1)}", 'font-weight="bold"')]
    for group, row in enumerate(rows):
        for line, who in enumerate(COLOURS):
            y, width = TOP + group * GROUP + line * BAR, speed(row, who) * scale
            label = f"{speed(row, who):.2f}"
            parts += [
                bar(left, y, width, who),
                text(left + width + 4, y + 9, label, 'font-size="10"'),
            ]
    return parts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    rows: list[Row] = json.loads(parser.parse_args().figures.read_text())
    counts = sorted({row["threads"] for row in rows})
    panels = [[row for row in rows if row["threads"] == count] for count in counts]
    scale = (PANEL - 50) / max(speed(row, who) for row in rows for who in COLOURS)
    width, height = LEFT + PANEL * len(panels), TOP + GROUP * len(panels[0])
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 16, "Speed as a ratio to ONNX Runtime: f32, batch 1, longer is faster"),
    ]
    for place, who in enumerate(COLOURS):
        x = LEFT + 130 * place
        parts += [bar(x, 26, 14, who), text(x + 19, 35, NAMES[who])]
    for group, row in enumerate(panels[0]):
        name = row["case"].split()[0].split(".")[0]
        parts.append(text(LEFT - 8, TOP + group * GROUP + 20, name, 'text-anchor="end"'))
    for place, members in enumerate(panels):
        parts += panel(members, LEFT + place * PANEL, scale)
    print(*parts, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
