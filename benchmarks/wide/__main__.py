"""Prints each job's cost against reading its input alone, the worst first."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.wide import features, interfaces  # noqa: F401 (it adds to CASES)
from benchmarks.wide.cases import CASES

HEADER = "job|rows|shell|at 10 times|cost against reading|from Python|its growth|over HTTP|memory"


def measured(name: str, options: argparse.Namespace) -> tuple[float, list[str]]:
    make, usual = CASES[name]
    shell, python = [], []
    for rows in (usual // options.shrink, 10 * usual // options.shrink):
        job = make(np.random.default_rng([options.seed, rows]), rows)
        with tempfile.TemporaryDirectory() as text:
            folder = Path(text)
            interfaces.write(job, folder)
            reading = interfaces.reading(job, folder)
            shell.append(interfaces.shell(job, folder))
            python.append(None if options.shell else interfaces.python(job, folder))
            http = None if options.shell or len(shell) == 1 else interfaces.http(job, folder)
    cost = shell[1].seconds / reading.seconds
    return cost, [
        name,
        f"{usual // options.shrink:,}",
        *(f"{each.seconds:.2f} s" for each in shell),
        f"{cost:.1f}",
        f"{python[1]:.2f} s" if python[1] else "",
        f"{python[1] / python[0]:.1f}" if python[1] else "",
        f"{http:.2f} s" if http else "",
        f"{shell[1].peak_bytes / 2**30:.2f} GiB",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the jobs whose names hold one of these")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shrink", type=int, default=1, help="divide the rows by this")
    parser.add_argument("--shell", action="store_true", help="leave out Python and HTTP")
    options = parser.parse_args()
    names = [name for name in CASES if any(word in name for word in options.words or [""])]
    results = []
    for name in names:
        results.append(measured(name, options))
        print(" | ".join(results[-1][1]), file=sys.stderr, flush=True)
    header = HEADER.split("|")
    for cells in (header, ["---"] * len(header), *(row for _, row in sorted(results)[::-1])):
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
