from gatekeeper_builtin.metrics import (
    against_baseline,
    clustering,
    forecasts,
    labels,
    multilabel,
    operating_points,
    per_example,
    ranking,
    ranks,
    regression,
    scorecard,
    scores,
    text,
    translation,
)

METRICS = [
    multilabel.add_variant(metric)
    for module in (
        labels,
        ranks,
        scorecard,
        scores,
        operating_points,
        regression,
        forecasts,
        ranking,
        clustering,
        per_example,
        multilabel,
        text,
        translation,
        against_baseline,
    )
    for metric in module.METRICS
]
