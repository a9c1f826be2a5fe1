"""Runs the benchmarks, and rewrites the table and the chart of docs/performance.md.

`run.py calls sparse` measures only those files, and keeps the other figures.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from harness import format_time

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
RESULTS = HERE.parent / "build" / "benchmarks"

Row = dict[str, Any]


def _ratio(row: Row) -> float:
    return float(row["peer"] / row["ours"])


def _is_missed(row: Row) -> bool:
    return row["target"] is not None and round(_ratio(row), 2) < round(row["target"], 2)


def table(rows: list[Row]) -> str:
    """Return the Markdown for one file's rows, with the reason for each miss below."""
    lines = [
        "| Job | castir | Peer | Peer's time | Speed-up | Target |",
        "|---|--:|---|--:|--:|--:|",
    ]
    reasons: dict[str, int] = {}
    for row in rows:
        target = "" if row["target"] is None else f"{row['target']:.2g}x"
        if _is_missed(row):
            mark = reasons.setdefault(row["note"], len(reasons) + 1) if row["note"] else None
            target += f" **missed** ({mark})" if mark else " **missed**"
        times = format_time(row["ours"]), row["peer_name"], format_time(row["peer"])
        lines.append(f"| {row['name']} | {' | '.join(times)} | {_ratio(row):.2f}x | {target} |")
    notes = [f"{mark}. {reason}" for reason, mark in reasons.items()]
    return "\n".join(lines + [""] * bool(notes) + notes)


def draw(groups: dict[str, list[Row]]) -> None:
    """Draw each row as a dot at its speed-up."""
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "castir"})
    figure, axes = plt.subplots(figsize=(8, 1.2 + 0.42 * len(groups)), layout="constrained")
    for missed, style in ((False, ("#2a6fb0", "o")), (True, ("#c8502b", "x"))):
        points = [
            (_ratio(row), height + 0.5 * (index / len(rows) - 0.5))
            for height, rows in enumerate(groups.values())
            for index, row in enumerate(rows)
            if _is_missed(row) == missed
        ]
        label = "target missed" if missed else "target met, or none set"
        axes.scatter(*zip(*points, strict=True), s=18, color=style[0], marker=style[1], label=label)
    axes.axvline(1, color="gray", linewidth=1)
    axes.set(xscale="log", xlabel="speed-up over the peer (one dot a row of the tables)")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(groups)), [name.replace("_", " ") for name in groups])
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(DOCS / "performance.svg", metadata={"Date": None})


def main(chosen: list[str]) -> None:
    RESULTS.mkdir(parents=True, exist_ok=True)
    names = [path.stem.removeprefix("bench_") for path in sorted(HERE.glob("bench_*.py"))]
    page, groups = (DOCS / "performance.md").read_text(), {}
    for name in names:
        saved = RESULTS / f"{name}.json"
        if name in chosen or not chosen:
            subprocess.run([sys.executable, HERE / f"bench_{name}.py", "--json", saved], check=True)
        if saved.exists():
            groups[name] = json.loads(saved.read_text())
            start, end = f"<!-- {name} -->", "<!-- end -->"
            text = f"{start}\n{table(groups[name])}\n{end}"
            page = re.sub(f"{start}.*?{end}", lambda _, text=text: text, page, flags=re.DOTALL)
    (DOCS / "performance.md").write_text(page)
    if len(groups) == len(names):
        draw(groups)


if __name__ == "__main__":
    main(sys.argv[1:])
