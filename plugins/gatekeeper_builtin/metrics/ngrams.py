"""Counts the n-grams that each sentence shares with its references, for many sentences at once."""

from collections.abc import Sequence, Sized
from functools import reduce
from itertools import chain

import numpy as np

from gatekeeper.api import Ints

Tokens = tuple[Ints, Ints]
"""The number of every token of some sentences, end to end, and the length of each sentence."""


def join_numbers(sentences: Sequence[list[int]]) -> Tokens:
    """Join sentences whose tokens are already numbered."""
    return np.fromiter(chain.from_iterable(sentences), np.int64), _measure(sentences)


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
    rows, side_bits = len(corpora[0][1]), (len(corpora) - 1).bit_length()
    tokens, lengths = (np.concatenate(each) for each in zip(*corpora, strict=True))
    side, row = np.divmod(np.arange(len(lengths)), rows)
    seen = np.zeros(tokens.max(initial=0) + 1, bool)
    seen[tokens] = True
    # A hypothesis ends in 0 and a reference in 1, so no n-gram that passes an end can match.
    tokens = np.insert((seen.cumsum() + 1)[tokens], lengths.cumsum(), side > 0)
    size, bits = len(tokens), int(tokens.max()).bit_length()
    tokens, side = np.pad(tokens, (0, order)), side.repeat(lengths + 1)
    start, owner = row.repeat(lengths + 1), np.arange(rows)
    matches, done = np.zeros((rows, order), np.int64), 0
    while done < order:
        # As many tokens as fit go in one integer. Sorting those also sorts each shorter n-gram.
        width = min(order - done, (63 - side_bits - (len(owner) - 1).bit_length()) // bits)
        for n in range(done, done + width):
            start <<= bits
            start |= tokens[n : n + size]
        grams = np.sort(start << side_bits | side)
        sides, grams = grams & 2**side_bits - 1, grams >> side_bits
        running = [(sides == each).cumsum() for each in range(len(corpora))]
        for n in reversed(range(width)):
            lasts = np.flatnonzero(np.append(grams[1:] != grams[:-1], True))
            grams, running = grams.take(lasts) >> bits, [each.take(lasts) for each in running]
            own, *others = (np.diff(each, prepend=0) for each in running)
            shared = np.minimum(own, reduce(np.maximum, others))
            firsts = owner.take(grams >> bits * n).searchsorted(np.arange(rows))
            matches[:, done + n] = np.add.reduceat(shared, firsts)
        done += width
        if done < order:
            distinct, start = np.unique(start, return_inverse=True)
            owner = owner[distinct >> bits * width]
    return matches


def _measure(sentences: Sequence[Sized]) -> Ints:
    return np.fromiter(map(len, sentences), np.int64, len(sentences))
