"""Whether a peer found what the gate found. A race between different answers shows nothing."""

import math

# The end of a percentile interval from 1,000 resamples has a standard error of 2% of its width.
INTERVAL_SLACK = 0.1


def disagreements(verdict: dict, theirs: dict) -> list[str]:
    """`theirs` is what a script printed: for each metric or column, some of the gate's figures."""
    ours = _figures(verdict)
    if ours.keys() != theirs.keys():
        return [f"only one side has {name}" for name in sorted(ours.keys() ^ theirs.keys())]
    return [
        f"{name}, {figure}: the gate gives {ours[name][figure]}, and the peer {value}"
        for name, figures in theirs.items()
        for figure, value in figures.items()
        if not _close(ours[name][figure], value)
    ]


def _figures(verdict: dict) -> dict[str, dict]:
    figures = {}
    for rule in verdict["rules"]:
        if rule["metric"] == "drift":
            figures |= {
                column["name"]: {"distance": column["value"], "drifted": column["status"] == "fail"}
                for column in rule["details"]
                if column["name"] != "joint"
            }
        elif rule["difference_interval"]:
            figures[rule["metric"]] = {
                "candidate": rule["value"],
                "baseline": rule["baseline_value"],
                "interval": rule["difference_interval"],
            }
    return figures


def _close(ours: float | list[float], theirs: float | list[float]) -> bool:
    if isinstance(theirs, list):
        slack = INTERVAL_SLACK * (theirs[1] - theirs[0])
        return all(abs(a - b) <= slack for a, b in zip(ours, theirs, strict=True))
    return math.isclose(ours, theirs, rel_tol=1e-8)
