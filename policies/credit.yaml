# A credit scorecard, whose positive class is a default and whose positive prediction is a refusal.
# The tables need the columns `amount` and `age`, and `dev` is the sample that the model was built
# on. The limits are common ones, but the law and your appetite for risk decide yours.
task: binary

derive:
  age_band: {column: age, bins: [25, 40, 60]}

optimize: {metric: gini}

satisfice:
  - {id: gini_floor, metric: gini, min: 0.4}
  # The riskiest tenth of the applicants must hold at least twice its share of the defaults.
  - {metric: lift, options: {share: 0.1}, min: 2}
  - {id: large_loans, metric: recall, min: 0.5, where: amount > 1000, weight: amount}
  # The four-fifths rule, on approvals. Those are the class 0: change it if yours has another name.
  - {id: four_fifths, metric: selection_rate, options: {class: 0}, min_ratio: 0.8, per: age_band, min_rows: 30}
  # Few of the decisions that the present model gets right may go wrong.
  - {metric: negative_flip_rate, max: 2%}

distribution:
  - {id: psi, check: drift, between: [dev, test], measure: psi, max: 0.25}

# With a `model` in the manifest, the gate can also try it on changed applications:
# behaviour:
#   - {check: monotonic, column: income, direction: decreasing}
#   - {check: invariant, column: gender}
