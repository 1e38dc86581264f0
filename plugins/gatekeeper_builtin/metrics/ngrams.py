"""Counts the n-grams that each sentence shares with its references, for many sentences at once."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from gatekeeper.api import Ints

Tokens = tuple[Ints, Ints]
"""The number of every token of some sentences, end to end, and the length of each sentence."""


def number_words(*corpora: Sequence[list[str]]) -> list[Tokens]:
    """Number the words of several lists of sentences from one vocabulary."""
    words = [list(chain.from_iterable(corpus)) for corpus in corpora]
    vocabulary = {word: at for at, word in enumerate(set().union(*words))}
    return [
        (np.fromiter(map(vocabulary.__getitem__, own), np.int64, len(own)), _measure(corpus))
        for own, corpus in zip(words, corpora, strict=True)
    ]


def number_characters(sentences: Sequence[str]) -> Tokens:
    """Number characters by their code points."""
    data = "".join(sentences).encode("utf-32-le", "surrogatepass")
    return np.frombuffer(data, "<u4").astype(np.int64), _measure(sentences)


def count_ngrams(lengths: Ints, order: int) -> Ints:
    """Return how many n-grams each sentence has, with a column for each n up to `order`."""
    counts: Ints = np.maximum(lengths[:, None] - np.arange(order), 0)
    return counts


def count_matches(corpora: Sequence[Tokens], order: int) -> Ints:
    """Return the matched n-grams of each sentence, with a column for each n up to `order`.

    The first corpus is the hypotheses, and each other holds one reference for every sentence. An
    n-gram matches at most as often as it occurs in any one reference.
    """
    rows = len(corpora[0][1])
    tokens, lengths = (np.concatenate(each) for each in zip(*corpora, strict=True))
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    side, row = np.divmod(sentence, rows)
    end, start = np.cumsum(lengths)[sentence], np.arange(len(tokens))
    gram, base = row, int(tokens.max(initial=0)) + 1
    matches = np.zeros((rows, order), np.int64)
    for n in range(order):
        fits = start + n < end[start]
        start = start[fits]
        distinct, gram = np.unique(gram[fits] * base + tokens[start + n], return_inverse=True)
        counts = np.bincount(side[start] * len(distinct) + gram, None, len(corpora) * len(distinct))
        counts = counts.reshape(len(corpora), len(distinct))
        shared = np.minimum(counts[0], counts[1:].max(axis=0))
        owner = np.zeros(len(distinct), np.int64)
        owner[gram] = row[start]
        matches[:, n] = np.bincount(owner, shared, rows)
        matched = shared[gram] > 0  # only these can be the start of a longer match
        start, gram = start[matched], gram[matched]
    return matches


def _measure(sentences: Sequence[Sequence[str]]) -> Ints:
    return np.fromiter(map(len, sentences), np.int64, len(sentences))
