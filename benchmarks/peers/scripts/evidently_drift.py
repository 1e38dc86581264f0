"""Evidently's drift report with its default methods. It is not rendered."""

import json
import math
import sys

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

form = sys.argv[1]
read = pd.read_csv if form == "csv" else pd.read_parquet
report = Report([DataDriftPreset()]).run(read(f"test.{form}"), read(f"dev.{form}"))
values = {}
for metric in report.dict()["metrics"]:
    config, value = metric["config"], metric["value"]
    if "column" in config:
        values[config["column"]] = {"drifted": bool(value >= config["threshold"])}
        # Numbers get Wasserstein's distance, which the gate lacks. This one is in nats.
        if "Jensen" in config["method"]:
            values[config["column"]]["distance"] = value / math.sqrt(math.log(2))
print(json.dumps(values))
