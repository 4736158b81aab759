"""Draw the real output of `tokenbook --demo` as docs/demo.svg: `python scripts/make_demo_picture.py`."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from html import escape
from pathlib import Path

COMMANDS = ("daily --last 4", "trends")
COLUMNS = 100
CELL, LINE, MARGIN, TITLE_BAR = 8.4, 19, 22, 30
BACKGROUND, TEXT = "#161b22", "#d0d7de"
COLORS = {"1": "#ffffff", "2": "#7d8590", "31": "#ff7b72", "32": "#56d364", "33": "#e3b341", "36": "#58c4dc"}
# Blocks and lines are drawn as (left, top, width, height) in a cell, since fonts leave gaps between them.
ACROSS, UPRIGHT = (0, 0.48, 1, 0.05), (0.45, 0, 0.12, 1)
SHAPES = {
    **{glyph: [(0, 1 - eighths / 8, 1, eighths / 8)] for eighths, glyph in enumerate("▁▂▃▄▅▆▇█", 1)},
    "━": [(0, 0.37, 1, 0.26)],
    "╸": [(0, 0.37, 0.5, 0.26)],
    "─": [ACROSS],
    "│": [UPRIGHT],
    "┤": [UPRIGHT, (0, 0.48, 0.5, 0.05)],
    "└": [(0.45, 0, 0.12, 0.5), (0.45, 0.48, 0.55, 0.05)],
}


def transcript() -> list[str]:
    lines = []
    with tempfile.TemporaryDirectory() as empty:
        env = {**os.environ, "COLUMNS": str(COLUMNS), "XDG_CONFIG_HOME": empty}
        for command in COMMANDS:
            call = [sys.executable, "-m", "tokenbook", *command.split(), "--demo", "--color"]
            output = subprocess.run(call, env=env, check=True, capture_output=True, encoding="utf-8").stdout
            lines += [f"\x1b[32m$\x1b[0m tokenbook {command} --demo", *output.splitlines(), ""]
    return lines[:-1]


def elements(line: str, row: int) -> Iterator[str]:
    column, top = 0, TITLE_BAR + MARGIN + row * LINE
    parts = ["0", *re.split(r"\x1b\[(\d+)m", line)]
    for style, text in zip(parts[::2], parts[1::2], strict=True):
        color = COLORS.get(style, TEXT)
        for run in re.finditer(rf"([{''.join(SHAPES)}])\1*|[^ {''.join(SHAPES)}]+", text):
            left, cells = MARGIN + (column + run.start()) * CELL, len(run[0])
            for x, y, width, height in SHAPES.get(run[1], ()):
                box = f"M{left + x * CELL:.1f} {top + y * LINE:.1f}h{(cells - 1 + width) * CELL:.1f}"
                yield f'<path d="{box}v{height * LINE:.1f}H{left + x * CELL:.1f}z" fill="{color}"/>'
            if not run[1]:
                weight = ' font-weight="bold"' * (style == "1")
                place = f'x="{left:.1f}" y="{top + 14}" textLength="{cells * CELL:.1f}"'
                yield f'<text {place} fill="{color}"{weight}>{escape(run[0])}</text>'
        column += len(text)


def main() -> None:
    lines = transcript()
    width, height = round(COLUMNS * CELL + 2 * MARGIN), len(lines) * LINE + 2 * MARGIN + TITLE_BAR
    picture = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-size="14"'
        f' viewBox="0 0 {width} {height}" font-family="Menlo, Consolas, DejaVu Sans Mono, monospace">',
        "<title>tokenbook's daily and trends reports, on made-up data</title>",
        f'<rect width="{width}" height="{height}" rx="10" fill="{BACKGROUND}"/>',
        *(f'<circle cx="{MARGIN + 6 + 20 * dot}" cy="22" r="6" fill="#30363d"/>' for dot in range(3)),
        *("".join(elements(line, row)) for row, line in enumerate(lines) if line),
        "</svg>\n",
    ]
    target = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs" / "demo.svg"
    target.write_text("\n".join(picture), encoding="utf-8")


if __name__ == "__main__":
    main()
