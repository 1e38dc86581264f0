extends: ../../policies/credit.yaml
datasets: {dev: out/dev.csv, test: out/test.csv}
baseline: out/champion.json

behaviour:
  - {check: monotonic, column: income, direction: decreasing}
  - {check: invariant, column: marital}
