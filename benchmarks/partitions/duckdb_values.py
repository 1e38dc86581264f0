"""Six metrics of two models, without intervals, by DuckDB within 2 GB."""

import json

import duckdb

db = duckdb.connect(
    config={
        "memory_limit": "2GB",
        "preserve_insertion_order": False,
        "autoinstall_known_extensions": False,
    }
)
db.execute("""
    create temp table paired as
    select c.label::tinyint as label, c.score as candidate, b.score as baseline
    from 'candidate.parts/*.parquet' c join 'baseline.parts/*.parquet' b using (id)
""")
values = {}
for model in ("candidate", "baseline"):
    rows, positives, predicted, tp, loss = db.execute(f"""
        select count(*), sum(label), count_if({model} >= 0.5), sum(label) filter ({model} >= 0.5),
            avg(-ln(greatest(if(label = 1, {model}, 1 - {model}), 2.2e-16)))
        from paired
    """).fetchone()
    # Mann and Whitney's sum of ranks. The scores have no ties.
    (ranks,) = db.execute(f"""
        select sum(place) filter (label = 1)
        from (select label, row_number() over (order by {model}) as place from paired)
    """).fetchone()
    values[model] = {
        "accuracy": 1 - (positives + predicted - 2 * tp) / rows,
        "precision": tp / predicted,
        "recall": tp / positives,
        "f1": 2 * tp / (positives + predicted),
        "roc_auc": (ranks - positives * (positives + 1) / 2) / positives / (rows - positives),
        "log_loss": loss,
    }
print(json.dumps(values))
