# A search or retrieval system that is to replace the one in production.
# Runs are TREC files, or tables with the columns query, doc and score.
task: retrieval

# The judgements, as TREC qrels or as a table with the columns query, doc and label.
datasets: {test: qrels.txt}

optimize: {metric: ndcg, options: {k: 10}}

satisfice:
  # A better top ten must not cost what a later stage would have found.
  - {id: recall, metric: recall_at_k, options: {k: 100}, max_regression: 0.02}
  - {id: first_hit, metric: mrr, max_regression: 0, evidence: unrefuted}
  # A floor, so that beating a poor baseline is not enough. Set your own.
  - {id: hit_rate, metric: hit_rate, options: {k: 10}, min: 0.50}
