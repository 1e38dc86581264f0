"""Runs the gate beside its peers, checks that they agree, and prints the table of docs/speed.md.

Each run's time goes to stderr. The first use installs the peers and writes the tables, about 8 GB.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.peers import table
from benchmarks.peers.contests import CONTESTS
from benchmarks.peers.heats import Heat


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    option = parser.add_argument
    option("--only", nargs="+", choices=CONTESTS, default=CONTESTS, help="contests to run")
    option("--form", choices=table.FORMS, help="only this form of table")
    option("--peer", help="only rivals with this in their name; `none` times the gate alone")
    option("--repeats", type=int, default=5, help="runs of each, for a median (default 5)")
    option("--patience", type=float, default=15, help="seconds after which one is not repeated")
    option("--rows", type=int, help="in place of each contest's own, to try the benchmark out")
    option("--cache", type=Path, default=Path.home() / ".cache" / "gatekeeper-peers")
    given = parser.parse_args()

    lines = [table.HEADING]
    try:
        for contest in map(CONTESTS.get, given.only):
            targets = tuple(
                target
                for target in contest.targets
                if not given.peer or (target.peer and given.peer in target.peer.title.lower())
            )
            chosen = replace(contest, rows=given.rows or contest.rows, targets=targets)
            for form in (form for form in contest.forms if given.form in (None, form)):
                heat = Heat(chosen, form, given.cache.resolve())
                ours, rivals = heat.results(given.repeats, given.patience)
                for target, theirs in zip(targets, rivals, strict=True):
                    lines.append(table.line(chosen, form, target, ours, theirs))
    finally:
        print("\n".join(lines))


if __name__ == "__main__":
    main()
