# A language model or prompt, judged by a mark for each example. Give it the output of Inspect,
# lm-evaluation-harness, promptfoo, DeepEval or SWE-bench as it is. Any other table needs the columns
# id and score, where a score is true or false, or from 0 to 1. If one prompt has several rows there,
# name its column with `columns: {group: NAME}`.
task: per_example

# A sample that errored stops the check. To count it as the worst mark instead:
# missing: worst

# Shown to be better on the same examples.
optimize: {metric: mean}

satisfice:
  # Marks have no trivial baseline, so for a first model this floor alone decides.
  - {id: floor, metric: mean, min: 0.50}
  # If the tables have such columns:
  # - {id: must_pass, metric: mean, min: 1, where: critical}
  # - {id: topics, metric: mean, max_regression: 0, evidence: unrefuted, per: topic}
  # - {id: unsafe, metric: mean, options: {column: unsafe, better: lower}, max: 1%, evidence: proven}
  # - {id: spend, metric: sum, options: {column: cost, better: lower}, max_regression: 20%}
  # - {id: slow, metric: quantile, options: {column: latency_ms, level: 0.95}, max: 800}
