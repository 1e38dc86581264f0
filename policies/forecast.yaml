# Forecasts of many series, with 80% intervals, that are to replace those in production.
# The columns are those of statsforecast's `cross_validation(level=[80])`. Each model's manifest
# names its own column, as in "columns": {"prediction": "AutoETS"}.
task: regression
columns:
  id: [unique_id, ds, cutoff]
  group: unique_id
  time: ds
  label: y
  lower: "{prediction}-lo-80"
  upper: "{prediction}-hi-80"

# To weigh small and large series alike, add `datasets: {train: history.csv}` and use rmsse.
optimize: {metric: mae}

satisfice:
  # The small series must not pay for the large ones.
  - {id: smape, metric: smape, max_regression: 5%}
  # The intervals must cover about what they promise, and not by being wide.
  - {id: coverage, metric: coverage, min: 0.70, max: 0.90}
  - {id: intervals, metric: interval_score, options: {level: 0.8}, max_regression: 5%}
  # No window may be shown to have got worse.
  - {id: windows, metric: mae, per: cutoff, max_regression: 0, evidence: unrefuted}
