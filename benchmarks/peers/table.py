"""The results, as the table of docs/speed.md."""

from benchmarks.peers.contests import Contest, Target
from benchmarks.timing import Run

HEADING = "| Work | Gate | Beside | Which takes | Time | Target |\n|---|---|---|---|---|---|"
FORMS = {"csv": "CSV", "parquet": "Parquet", "parts": "Parquet parts"}


def line(contest: Contest, form: str, target: Target, ours: Run, theirs: Run) -> str:
    ratio = ours.seconds / theirs.seconds
    # A share as small as 0.0125 reads better turned over.
    if target.ratio <= 0.1 and (1 / target.ratio).is_integer():
        time, aim = f"{1 / ratio:.1f} times as fast", f"at least {1 / target.ratio:g}"
    else:
        time, aim = f"{ratio:.2f} of its time", f"at most {target.ratio:g}"
    aims = {aim: ratio <= target.ratio}
    if target.no_more_memory:
        aims["no more memory"] = ours.peak_bytes <= theirs.peak_bytes
    if target.gib:
        aims[f"within {target.gib:g} GiB"] = ours.peak_bytes <= target.gib * 2**30
    cells = (
        f"{contest.work}, {contest.rows:,} rows, {FORMS[form]}",
        _cost(ours),
        target.peer.title if target.peer else f"the gate on {contest.rows // 10:,} rows",
        _cost(theirs),
        time,
        "; ".join(f"{aim}: {'met' if met else '**missed**'}" for aim, met in aims.items()),
    )
    return f"| {' | '.join(cells)} |"


def _cost(run: Run) -> str:
    return f"{run.seconds:.2f} s, {run.peak_bytes / 2**20:,.0f} MiB"
