from gatekeeper_builtin.metrics import (
    against_baseline,
    clustering,
    labels,
    operating_points,
    per_example,
    ranking,
    ranks,
    regression,
    scorecard,
    scores,
)

METRICS = [
    metric
    for module in (
        labels,
        ranks,
        scorecard,
        scores,
        operating_points,
        regression,
        ranking,
        clustering,
        per_example,
        against_baseline,
    )
    for metric in module.METRICS
]
