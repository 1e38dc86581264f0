"""The script that a team would write by hand: six metrics for two models, and no intervals."""

import json
import sys
from collections import defaultdict

import pandas as pd
from sklearn import metrics

form = sys.argv[1]
read = pd.read_csv if form == "csv" else pd.read_parquet
values = defaultdict(dict)
for model in ("candidate", "baseline"):
    table = read(f"{model}.{form}")
    label, score = table["label"], table["score"]
    prediction = score >= 0.5
    values["accuracy"][model] = metrics.accuracy_score(label, prediction)
    values["precision"][model] = metrics.precision_score(label, prediction)
    values["recall"][model] = metrics.recall_score(label, prediction)
    values["f1"][model] = metrics.f1_score(label, prediction)
    values["roc_auc"][model] = metrics.roc_auc_score(label, score)
    values["log_loss"][model] = metrics.log_loss(label, score)
print(json.dumps(values))
