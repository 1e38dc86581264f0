"""Times `explain` beside sliceline, and a passing `check` with and without its counts of rows.

Each is a whole process, on the same Parquet files. The first use installs sliceline.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.explain import worlds
from benchmarks.peers.cache import python_with
from benchmarks.timing import GATE, race, run

SCRIPT = Path(__file__).parents[1] / "peers" / "scripts" / "sliceline_segments.py"
FILES = ["candidate.parquet", "--policy", "policy.json", "--baseline", "baseline.parquet"]
CHECK = """
import sys
import gatekeeper.cli, gatekeeper.cli.startup
gatekeeper.cli.startup.tune()
gatekeeper.cli.judging.tune = lambda: None
from gatekeeper.rules.metric import KIND
if sys.argv.pop(1) == "without":
    vars(KIND)["explain"] = None
gatekeeper.cli.main()
"""


def write(folder, rows):
    where = worlds.PLANTED["two categories"]
    candidate, policy, baseline = worlds.plant(np.random.default_rng(0), rows, where)
    tables = {"candidate": candidate, "baseline": baseline, "test": policy["datasets"]["test"]}
    for name, table in tables.items():
        table.write_parquet(folder / f"{name}.parquet")
    (folder / "policy.json").write_text(json.dumps(policy | {"datasets": {"test": "test.parquet"}}))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.explain.speed", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--peer-rows", type=int, help="fewer for sliceline, if it cannot hold all")
    parser.add_argument("--peer-gib", type=float, default=16, help="the memory that it may take")
    parser.add_argument("--repeats", type=int, default=5, help="of the gate; sliceline runs once")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "gatekeeper-peers")
    parser.add_argument("--python", type=Path, help="one that has sliceline, pandas and pyarrow")
    given = parser.parse_args()
    packages = ("sliceline[optimized]", "pandas", "pyarrow")
    python = given.python or python_with(given.cache.resolve(), packages)
    with tempfile.TemporaryDirectory() as name:
        write(folder := Path(name), given.rows)
        commands = {"explain": [*GATE, "explain", *FILES, "--format", "json"]}
        for side in ("with", "without"):
            commands[side] = [sys.executable, "-c", CHECK, side, "check", *FILES]
        times = race(commands, folder, given.repeats)
        (ours, said), counted, plain = times["explain"], times["with"], times["without"]
        assert counted[1].startswith("PASS") and "to wrong" in counted[1], counted[1]
        assert "to wrong" not in plain[1], plain[1]
        print(f"passing check: {counted[0]:.3f} s with the counts, {plain[0]:.3f} s without")
        print(f"the counts cost {counted[0] / plain[0] - 1:+.1%}")
        found = [each["where"] for each in json.loads(said)["segments"]]
        print(f"explain: {ours:.2f} s, found {found}", flush=True)
        rows = given.peer_rows or given.rows
        write(folder, rows)
        limit = ("prlimit", f"--as={int(given.peer_gib * 2**30)}")
        theirs = run([str(python), "-E", str(SCRIPT)], folder, under=limit)
    if theirs.code:
        sys.exit(f"sliceline exited {theirs.code} after {theirs.seconds:.0f} s:\n{theirs.errors}")
    took = f"{theirs.seconds:.2f} s and {theirs.peak_bytes / 2**30:.1f} GiB"
    print(f"sliceline, on {rows:,} rows: {took}, found {theirs.output.strip()}")
    print(f"explain, on {given.rows:,} rows, is {theirs.seconds / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
