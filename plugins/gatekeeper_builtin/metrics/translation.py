"""BLEU and chrF of a corpus, as functions of each sentence's counts. Both run from 0 to 100."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from itertools import chain
from typing import Annotated, Literal

import numpy as np
from annotated_types import Gt

from gatekeeper.api import Floats, Means, Metric, Unfit
from gatekeeper_builtin.metrics import ngrams
from gatekeeper_builtin.metrics.text import expect_strings, import_library

# sacrebleu's other tokenizers download a model, or need a dictionary.
Tokenizer = Literal["13a", "intl", "zh", "char", "none"]
_References = tuple[tuple[str, ...], ...]
_Counter = Callable[[list[Sequence[str]]], Floats]
"""Takes some hypotheses and then each list of their references. Gives each sentence's counts."""
_WORDS, _CHARACTERS = 4, 6
_BLOCK = 500
_REMEMBERED_WORDS = 2**18
_ROUNDING = 1e-12


def bleu(
    y_true: Floats, y_pred: Floats, *, tokenize: Tokenizer = "13a", lowercase: bool = False
) -> Means:
    """Corpus BLEU, as sacrebleu computes it. A label may be a list of references."""
    counts = _count(_make_word_counter, *_pair(y_true, y_pred, lowercase), tokenize)

    def combine(*means: Floats) -> Floats:
        *columns, wanted = np.broadcast_arrays(*means)
        matched, total = np.array(columns[:_WORDS]), np.array(columns[_WORDS:])
        unmatched = matched < _ROUNDING
        smoothed = np.where(unmatched, 0.5 ** unmatched.cumsum(axis=0) / len(counts), matched)
        logarithm = np.log(smoothed / total).mean(axis=0) + np.minimum(1 - wanted / total[0], 0)
        return np.where(unmatched[0] | (total[-1] < _ROUNDING), 0, 100 * np.exp(logarithm))

    return Means(list(counts.T), combine)


def chrf(
    y_true: Floats, y_pred: Floats, *, beta: Annotated[float, Gt(0)] = 2, lowercase: bool = False
) -> Means:
    """Corpus chrF, as sacrebleu computes it. A label may be a list of references."""
    counts = _count(_make_character_counter, *_pair(y_true, y_pred, lowercase), beta)
    return Means(list(counts.T), lambda *means: _score(np.array(np.broadcast_arrays(*means)), beta))


def _pair(y_true: Floats, y_pred: Floats, lowercase: bool) -> tuple[_References, tuple[str, ...]]:
    """Return each row's references and its hypothesis."""
    references = [tuple(each) if isinstance(each, list) else (each,) for each in y_true]
    if not all(references):
        raise Unfit("a label is an empty list. Give each row a reference.")
    expect_strings(y_pred, (each for row in references for each in row))
    if lowercase:
        references = [tuple(map(str.lower, row)) for row in references]
    return tuple(references), tuple(map(str.lower, y_pred) if lowercase else y_pred)


@lru_cache(maxsize=4)  # an interval asks for each model's counts twice
def _count(
    make: Callable[..., _Counter], references: _References, answers: tuple[str, ...], option: object
) -> Floats:
    """Return a row of counts for each sentence. Blocks keep the temporary arrays small."""
    count, parts = make(option), []
    for at in range(0, len(answers), _BLOCK):
        block = references[at : at + _BLOCK]
        # Repeating a reference changes no score, and gives every row the same number of them.
        sides = [[row[n % len(row)] for row in block] for n in range(max(map(len, block)))]
        parts.append(count([answers[at : at + _BLOCK], *sides]))
    return np.concatenate(parts, dtype=float)


def _make_word_counter(name: Tokenizer) -> _Counter:
    """Return a counter of sacrebleu's tokens, which it numbers as it meets them."""
    tokenizer = _load_tokenizer(name)
    vocabulary: dict[str, int] = defaultdict(lambda: len(vocabulary))

    def number_text(text: str) -> list[int]:
        return list(map(vocabulary.__getitem__, tokenizer(text.rstrip()).split()))

    @lru_cache(maxsize=_REMEMBERED_WORDS)
    def number_word(word: str) -> list[int]:
        return [vocabulary[word]] if word.isalnum() else number_text(word)

    def number(sentence: str) -> list[int]:
        # Within a line, 13a treats each word alone and leaves plain ones as they are. So only the
        # others go to its regular expressions, which take most of the time.
        if name != "13a" or "\n" in sentence:
            return number_text(sentence)
        return list(chain.from_iterable(map(number_word, sentence.split())))

    return lambda sides: _count_words([ngrams.join_numbers([*map(number, each)]) for each in sides])


@cache
def _load_tokenizer(name: Tokenizer) -> Callable[[str], str]:
    tokenizer: Callable[[str], str] = import_library("sacrebleu").BLEU(tokenize=name).tokenizer
    return tokenizer


def _count_words(corpora: list[ngrams.Tokens]) -> Floats:
    """Return the matched n-grams, all n-grams, and the length of the closest reference."""
    length, others = corpora[0][1], np.sort([lengths for _, lengths in corpora[1:]], axis=0)
    closest = others[np.abs(others - length).argmin(axis=0), np.arange(len(length))]
    matches = ngrams.count_matches(corpora, _WORDS)
    return np.column_stack([matches, ngrams.count_ngrams(length, _WORDS), closest])


def _make_character_counter(beta: float) -> _Counter:
    return partial(_count_characters, beta=beta)


def _count_characters(sides: list[Sequence[str]], beta: float) -> Floats:
    """Return the matched n-grams, the hypothesis's and those of its best reference."""
    own, *others = (ngrams.number_characters(["".join(s.split()) for s in side]) for side in sides)
    choices = []
    for other in others:
        given, wanted = (ngrams.count_ngrams(each[1], _CHARACTERS) for each in (own, other))
        matches = ngrams.count_matches([own, other], _CHARACTERS)
        choices.append(np.column_stack([matches, given * (wanted > 0), wanted]))
    best = np.argmax([_score(each.T, beta) for each in choices], axis=0)
    chosen: Floats = np.array(choices)[best, np.arange(len(best))]
    return chosen


def _score(counts: Floats, beta: float) -> Floats:
    """Return chrF from counts whose first axis is as `_count_characters` gives it."""
    matched, given, wanted = np.split(counts, 3)
    used = (given > _ROUNDING) & (wanted > _ROUNDING)
    precision, recall = (
        (used * matched / np.maximum(total, _ROUNDING)).sum(axis=0) / used.sum(axis=0).clip(1)
        for total in (given, wanted)
    )
    mean = (1 + beta**2) * precision * recall / np.maximum(beta**2 * precision + recall, _ROUNDING)
    score: Floats = 100 * mean
    return score


_metric = partial(
    Metric,
    better="higher",
    tasks=("text",),
    bounds=(0, 100),
    usual=(1, 100),
    overridable=True,
    undefined="no row has any weight",
)

METRICS = [_metric("bleu", bleu), _metric("chrf", chrf)]
