"""What the sanity checks add to a large run: `python -m benchmarks.sanity_cost`.

The same comparison is timed with the checks, and with a policy that allows every one of them.
"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.timing import race
from benchmarks.workloads import gate_command, write_models
from gatekeeper.registry import SANITY_CHECKS, Registry


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_models(folder, arguments.rows)
        commands = {each: gate_command(folder, each) for each in ("checked", "allowed")}
        policy, codes = folder / "allowed.yaml", list(Registry().provided(SANITY_CHECKS))
        policy.write_text(json.dumps(json.loads(policy.read_text()) | {"allow": codes}))
        checked, allowed = (each[0] for each in race(commands, folder, arguments.rounds).values())
    print(f"{checked:.3f} s with the checks, {allowed:.3f} s without: {checked / allowed - 1:+.1%}")


if __name__ == "__main__":
    main()
