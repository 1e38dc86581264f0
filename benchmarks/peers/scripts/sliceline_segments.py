"""Finds where the candidate breaks rows that the baseline got right, as a sliceline user would."""

import numpy as np
import pandas as pd
from sliceline import Slicefinder

data, ours, theirs = (pd.read_parquet(f"{n}.parquet") for n in ("test", "candidate", "baseline"))
ours, theirs = (each.set_index("id").loc[data["id"], "prediction"] for each in (ours, theirs))
label = data["label"].to_numpy()
errors = ((ours.to_numpy() != label) & (theirs.to_numpy() == label)).astype(float)
binned = {}
for name, column in data.drop(columns=["id", "label"]).items():
    if name.startswith("c"):
        binned[name] = pd.factorize(column, sort=True)[0]
    else:
        values = pd.to_datetime(column) if name == "day" else column
        binned[name] = pd.qcut(values, 10, labels=False).fillna(-1).astype(int)
# A lower alpha misses a segment of 2%. The other settings let it prune the most.
finder = Slicefinder(alpha=0.99, k=1, max_l=2, min_sup=0.01, verbose=False)
finder.fit(np.column_stack(list(binned.values())), errors)
for found in finder.top_slices_[:1]:
    print({name: bin for name, bin in zip(binned, found, strict=True) if bin is not None})
