"""Counts the board's instructions for our calls and for pyca/cryptography's, under QEMU."""

import argparse
import json
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from tabulate import tabulate

from hw.spec.cores import get_core
from overlay.errors import ToolError
from overlay.tools import progress
from scripts.arm.board import Count, EmulatedBoard
from scripts.arm.machine import Machine
from scripts.arm.rows import CURVES, ROWS, SERVICE_BATCH_FACTOR, SINGLE_SYSTEM_CALLS, Row


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("make bench-arm ARGS=...", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"some of: {', '.join(ROWS)}")
    parser.add_argument("--curve", action="append", choices=CURVES, help="default: all three")
    parser.add_argument("--batch", type=int, default=1024, metavar="N", help="default: 1024")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument(
        "--profile", action="store_true", help="show where one warm row's instructions go"
    )
    args = parser.parse_args(arguments)
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"no row is named {', '.join(sorted(unknown))}")
    if args.batch < 1:
        parser.error("--batch must be at least 1")
    rows = [ROWS[name] for name in args.rows or ROWS]
    if args.profile and [row.script for row in rows] != ["warm.py"]:
        parser.error("--profile takes one row, of a warm call")
    # A batch through the service is judged by the local one.
    rows += {ROWS[row.local] for row in rows if row.batch and row.local} - set(rows)
    curves = args.curve or CURVES

    with tempfile.TemporaryDirectory() as directory:
        board = EmulatedBoard(Machine(), get_core("fast"), Path(directory))
        if args.profile:
            return print(profile(board, rows[0], curves[0], args.batch))
        figures = measure(board, rows, curves, args.batch)
    print(json.dumps(figures, indent=2) if args.json else table(figures))


def measure(
    board: EmulatedBoard, rows: list[Row], curves: list[str], batch: int
) -> list[dict[str, Any]]:
    """The figures of each row on each curve. Starting is counted on P-256 alone."""
    figures = []
    for script in dict.fromkeys(row.script for row in rows):
        chosen = [row for row in rows if row.script == script]
        if script == "start.py":
            with progress("Starting twice"):
                board.run(script)  # The first process leaves bytecode and compiled programs.
                counts = _medians(board.run(script))
            figures += [_figures(row, CURVES[0], counts, row.name, 1) for row in chosen]
            continue
        with progress("Counting warm calls"):
            wanted = {f"{curve}:{row.name}": (row, curve) for curve in curves for row in chosen}
            counts = _medians(board.run(script, str(batch), *wanted))
        for label, (row, curve) in wanted.items():
            figures.append(_figures(row, curve, counts, label, batch if row.batch else 1))
    return figures


def profile(board: EmulatedBoard, row: Row, curve: str, batch: int) -> str:
    stretches = board.run("warm.py", "--profile", str(batch), f"{curve}:{row.name}")[1:]
    # The shortest stretch is little but the tracing, which each one holds.
    tracing = min(count.instructions for _, count in stretches[1:-1])
    items = batch if row.batch else 1
    own: Counter[str] = Counter()
    for label, count in stretches:
        own[label] += max(0, count.instructions - tracing)
    lines = [(label, total // items) for label, total in own.most_common(50)]
    lines.append(("All, which tracing inflates", own.total() // items))
    return tabulate(lines, ["Function", "Its own instructions"], intfmt=",")


def table(figures: list[dict[str, Any]]) -> str:
    def line(each: dict[str, Any]) -> list[str]:
        ours, theirs = each["instructions"], each["pyca_instructions"]
        calls = each["system_calls"]
        named = ", ".join(f"{count} {name}" for name, count in calls.items())
        return [
            each["curve"],
            each["row"] + (f", each of {each['items']}" if each["items"] > 1 else ""),
            f"{ours:,}",
            f"{theirs:,}" if theirs else "",
            f"1/{theirs / ours:.1f}" if theirs else "",
            each["target"] or "",
            {True: "yes", False: "NO", None: ""}[each["met"]],
            f"{each['words_written']:,} + {each['words_read']:,}",
            f"{sum(calls.values())}" + (f": {named}" if 0 < len(calls) < 8 else ""),
        ]

    headers = ["Curve", "Work", "Ours", "pyca", "Share", "Target", "Met"]
    headers += ["Words out + in", "System calls in the whole call"]
    alignment = ["left", "left", "right", "right", "right", "left", "left", "right", "left"]
    return tabulate(map(line, figures), headers, colalign=alignment, disable_numparse=True)


def _medians(stretches: list[tuple[str, Count]]) -> dict[str, Count]:
    grouped = defaultdict(list)
    for label, count in stretches:
        grouped[label].append(count)
    return {
        label: sorted(counts, key=lambda count: count.instructions)[len(counts) // 2]
        for label, counts in grouped.items()
    }


def _figures(
    row: Row, curve: str, counts: dict[str, Count], label: str, items: int
) -> dict[str, Any]:
    empty, ours, pyca = counts["empty"], counts[f"{label} ours"], counts.get(f"{label} pyca")
    each = (ours.instructions - empty.instructions) // items
    theirs = pyca.instructions - empty.instructions if pyca else None
    target = met = None
    if curve == CURVES[0] and row.local and row.batch:
        local = (counts[f"{curve}:{row.local} ours"].instructions - empty.instructions) // items
        most = int(SERVICE_BATCH_FACTOR * local)
        target, met = f"{most:,}", each <= most
    elif curve == CURVES[0] and row.local and row.times_fewer and theirs:
        target, met = f"1/{row.times_fewer}", each * row.times_fewer <= theirs
    elif curve == CURVES[0] and row.times_fewer and theirs:
        target = f"1/{row.times_fewer}, {SINGLE_SYSTEM_CALLS} calls"
        met = each * row.times_fewer <= theirs and ours.system_calls.total() <= SINGLE_SYSTEM_CALLS
    elif curve == CURVES[0] and row.most_instructions:
        target, met = f"{row.most_instructions:,}", each <= row.most_instructions
    return {
        "curve": curve,
        "row": row.name,
        "items": items,
        "instructions": each,
        "pyca_instructions": theirs,
        "system_calls": dict(ours.system_calls.most_common()),
        "words_written": ours.words_written,
        "words_read": ours.words_read,
        "target": target,
        "met": met,
    }


if __name__ == "__main__":
    try:
        main()
    except ToolError as error:
        sys.exit(f"bench-arm: {error}")
