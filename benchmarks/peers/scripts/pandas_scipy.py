"""The drift script that a team would write by hand: a test and a distance for each column."""

import json
import sys

import pandas as pd
from scipy import stats
from scipy.spatial.distance import jensenshannon

form = sys.argv[1]
read = pd.read_csv if form == "csv" else pd.read_parquet
dev, test = read(f"dev.{form}"), read(f"test.{form}")
values = {}
for name in dev:
    if pd.api.types.is_numeric_dtype(dev[name]):
        distance, p_value = stats.ks_2samp(dev[name], test[name])
    else:
        counts = pd.concat([dev[name].value_counts(), test[name].value_counts()], axis=1).fillna(0)
        distance = jensenshannon(*counts.to_numpy().T, base=2)
        p_value = stats.chi2_contingency(counts).pvalue
    drifted = p_value < 0.05 / dev.shape[1] and distance > 0.1
    values[name] = {"distance": distance, "drifted": bool(drifted)}
print(json.dumps(values))
