"""What a `time` role adds to a large run: `python -m benchmarks.time_cost`.

The same comparison is timed with the role, and with neither the role nor the search for one.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import race
from benchmarks.workloads import gate_command, write_models


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    seconds = np.random.default_rng(0).integers(365 * 86_400, size=arguments.rows)
    moments = (np.datetime64("2024-01-01T00:00:00") + seconds).astype("datetime64[ms]")
    for kind, times in (("days", moments.astype("datetime64[D]")), ("timestamps", moments)):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_models(folder, arguments.rows, date=times)
            keys = {
                "with": {"columns": {"time": "date"}},
                "none": {"allow": ["unnamed_dependence"]},
            }
            commands = {each: gate_command(folder, each) for each in keys}
            for each, more in keys.items():
                policy = folder / f"{each}.yaml"
                policy.write_text(json.dumps(json.loads(policy.read_text()) | more))
            timed, plain = (each[0] for each in race(commands, folder, arguments.rounds).values())
        print(f"{kind}: {timed:.3f} s with the role, {plain:.3f} s without: {timed / plain:.2f}")


if __name__ == "__main__":
    main()
