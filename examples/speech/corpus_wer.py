import jiwer

from gatekeeper.api import Means, Metric, hookimpl


def corpus_wer(y_true, y_pred):
    """All word edits over all words of the labels."""
    rows = list(map(jiwer.process_words, y_true, y_pred))
    edits = [row.substitutions + row.deletions + row.insertions for row in rows]
    return Means([edits, [len(row.references[0]) for row in rows]], lambda a, b: a / b)


@hookimpl
def gatekeeper_metrics():
    return [Metric("corpus_wer", corpus_wer, better="lower", tasks=("text",))]
