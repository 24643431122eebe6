#!/usr/bin/env python3
"""Measures Depute and other harnesses in turns, and prints a Markdown table.

A machine's speed drifts, so each round measures every harness, and a ratio is always of one round.
"""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path
from statistics import median

from fanout import PACKAGES, Json

# Each row's title, its scenario, the measured key and that key's format.
ROWS = (
    ("64 children, CPU", "64x5", "cpu_s", "{:.3g} s"),
    ("64 children, peak memory", "64x5", "peak_tree_rss_mib", "{:.1f} MiB"),
    ("Cold start, CPU", "cold", "cpu_s", "{:.2g} s"),
    ("64 children at 200 ms a reply, time", "64x5@200", "wall_s", "{:.2f} s"),
    ("A child's first request", "64x5", "first_child_request_bytes", "{:,.0f} bytes"),
)
SCENARIOS = sorted({scenario for _, scenario, _, _ in ROWS})
# Depute's runs are brief, and so they vary more.
OWN_REPEATS = 7

Round = list[Json]


def measure(arguments: list[str], repeats: int) -> Round:
    """Fails unless every read and every answer of every run arrived."""
    fanout = Path(__file__).with_name("fanout.py")
    command = [sys.executable, "-B", str(fanout), *arguments, f"--repeat={repeats}", "--scenarios", *SCENARIOS]
    return [json.loads(line) for line in subprocess.check_output(command, text=True).splitlines()]


def medians(rounds: list[Round], scenario: str, key: str) -> list[float]:
    return [median(run[key] for run in runs if run["scenario"] == scenario) for runs in rounds]


def span(values: list[float], form: str) -> str:
    low, high = form.format(min(values)), form.format(max(values))
    return low if low == high else f"{low} to {high}"


def print_table(own: list[Round], others: dict[str, list[Round]]) -> None:
    header = ["", "Depute"]
    for name, rounds in others.items():
        header += [f"{name} {rounds[0][0]['version']}", "over Depute"]
    print("|", " | ".join(header), "|")
    print("|" + "---|" * len(header))
    for title, scenario, key, form in ROWS:
        ours = medians(own, scenario, key)
        cells = [title, span(ours, form)]
        for rounds in others.values():
            theirs = medians(rounds, scenario, key)
            ratios = [their / our for their, our in zip(theirs, ours, strict=True)]
            cells += [span(theirs, form), span(ratios, "{:.1f}")]
        print("|", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("depute", type=Path, help="the binary to measure")
    parser.add_argument("harnesses", nargs="+", choices=PACKAGES)
    parser.add_argument("--peers", required=True, help="the npm prefix that holds the other harnesses")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    command = f"{shlex.quote(str(args.depute.resolve()))} run {{prompt}}"
    own: list[Round] = []
    others: dict[str, list[Round]] = {name: [] for name in args.harnesses}
    for _ in range(args.rounds):
        own.append(measure(["cmd", f"--command={command}"], OWN_REPEATS))
        for name, rounds in others.items():
            rounds.append(measure([name, f"--peers={args.peers}"], 1))
    print_table(own, others)


if __name__ == "__main__":
    main()
