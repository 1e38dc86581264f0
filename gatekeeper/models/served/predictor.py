"""The predictor that calls a model over HTTP, in concurrent batches."""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import httpx
import numpy as np
import polars as pl

from gatekeeper.api import Codec, Unfit
from gatekeeper.common import progress
from gatekeeper.common.errors import describe_error
from gatekeeper.common.formatting import count_noun
from gatekeeper.models.artifact import Artifact
from gatekeeper.models.features import Signature, cached_features
from gatekeeper.models.predictor import rows_within
from gatekeeper.models.process.outputs import Misshapen, collect_columns, sendable
from gatekeeper.models.served import WRONG_ANSWER
from gatekeeper.models.served.connection import (
    GRACE,
    TIMED_OUT,
    Answer,
    Connection,
    in_background,
)
from gatekeeper.models.served.probed import ProbedEndpoint
from gatekeeper.policy.schema import Settings
from gatekeeper.tables.table import Table

Reply = dict[str, Any]

_CONCURRENCY = 4
_FIRST_BATCH, _LARGEST_BATCH, _BATCH_BYTES = 32, 4096, 2**18
_RECOVERY = 0.25
"""How much of a place among the concurrent requests each answer wins back after a 429."""
_RECHECKED_ROWS = 32


class HttpPredictor:
    """A served model. Its protocol makes the bodies, and the gate sends them."""

    def __init__(self, artifact: Artifact, settings: Settings) -> None:
        self.artifact, self.settings = artifact, settings
        self.connection = Connection(artifact, settings)
        self.notes = [
            f"The {artifact.model.role}'s model is served at {artifact.name}. The gate did not see "
            "its bytes, so the verdict is about whatever answered there during this run."
        ]
        self._with_scores: bool | None = None

    def close(self) -> None:
        self.connection.close()

    def probed(self, table: Callable[[], Table], batch_size: int) -> ProbedEndpoint:
        """Return the model as the probes drive it."""
        return ProbedEndpoint(
            self, self.connection, self.artifact, self.settings, table, batch_size
        )

    @cached_property
    def _codec(self) -> Codec:
        keys, protocol = self.artifact.keys, self.artifact.runner
        offers = {
            "url": keys.url,
            "name": self.artifact.model.manifest.name,
            "input": keys.input,
            "features": keys.features or self.settings.columns.features,
            "fetch": self._fetch,
        }
        with protocol.running():
            codec = protocol.item.call(offers.__getitem__, keys.options)
            if not isinstance(codec, Codec):
                raise TypeError(f"it gave {type(codec).__name__}, not a `Codec`")
        self.connection.build(codec.url)  # refuses an address that the policy does not list
        return codec

    @cached_property
    def signature(self) -> Signature:
        codec = self._codec
        features = None if codec.features is None else list(codec.features)
        form = "numpy" if codec.by_position else "polars"
        return Signature(form, features, codec.width, codec.types)  # type: ignore[arg-type]

    def features(self, table: Table, guess: bool = False) -> pl.DataFrame:
        return cached_features(table, self.artifact, self.signature, self.settings, guess)

    def predict(self, rows: pl.DataFrame) -> list[Reply]:
        """Return a reply for each batch, in the order of the rows."""
        replies = self._predict_batches(rows)
        self._expect_rows_in_order(rows, replies)
        return replies

    def encode(self, rows: pl.DataFrame, *, with_scores: bool = False) -> httpx.Request:
        """Return the request that asks for predictions for `rows`."""
        codec = self._codec
        with self.artifact.runner.running():
            body = ((with_scores and codec.encode_with_scores) or codec.encode)(rows)
        return self.connection.build(codec.url, body)

    def decode(self, answer: Answer, rows: int) -> Reply:
        """Return the reply in an answer, or raise an error unless it has an entry for each row."""
        if answer.status != 200:
            self.connection.refuse(answer)
        try:
            columns, classes = collect_columns(
                self._codec.decode(self.connection.parse(answer)), rows, None
            )
        except Misshapen as what:
            cause = f"returned {what} for a batch of {count_noun(rows, 'row')}."
            fix = "It must return one prediction, or one list of scores, for each row."
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, Unfit) as error:
            cause = f"gave an answer that the {self.artifact.runner.title} cannot read"
            cause, fix = f"{cause} ({describe_error(error)}).", "Check its 'url' and 'protocol'."
        else:
            return {"columns": {n: sendable(v) for n, v in columns.items()}, "classes": classes}
        return self.connection.fail(f"{cause} {fix}", WRONG_ANSWER)

    def _fetch(self, url: str) -> Any:
        """Return the JSON at an address, or None if it has none or is not an endpoint."""
        if not self.connection.allows(url):
            return None
        answer = self._ask(self.connection.build(url), final=(500,))
        if answer.status is None or answer.status in (429, 502, 503, 504):
            self.connection.refuse(answer)
        with suppress(ValueError, RecursionError):
            return self.connection.parse(answer) if answer.status == 200 else None
        return None

    def _ask(self, request: httpx.Request, final: tuple[int, ...] = ()) -> Answer:
        send = partial(self.connection.send_patiently, request, final)
        return self.connection.wait(in_background(send))

    def _predict_one(self, rows: pl.DataFrame) -> Reply:
        """Predict one batch. The first one also finds out whether the server gives scores."""
        if self._with_scores is None and self._codec.encode_with_scores:
            answer = self._ask(self.encode(rows, with_scores=True), final=(500,))
            self._with_scores = answer.status not in (400, 404, 422, 500)
            if self._with_scores:
                return self.decode(answer, rows.height)
        request = self.encode(rows, with_scores=bool(self._with_scores))
        return self.decode(self._ask(request), rows.height)

    def _predict_batches(self, rows: pl.DataFrame) -> list[Reply]:
        """Keep several requests in flight, and fewer while the server says that it is busy.

        The first batch goes alone. Batches grow for as long as they stay quick, and are halved
        when the server finds one too large.
        """
        connection, fixed = self.connection, self.artifact.keys.batch_size
        most = fixed or rows_within(rows, _BATCH_BYTES, _LARGEST_BATCH)
        size, quick = fixed or min(_FIRST_BATCH, most), min(1.0, connection.timeout / 16)
        places = allowed = float(self.settings.probes.concurrency or _CONCURRENCY)
        replies = {0: self._predict_one(rows.head(size))}
        size, unsent = min(4 * size, most), [(size, rows.height)] if size < rows.height else []
        flying: dict[Future[Answer], tuple[int, int, float]] = {}
        throttled = connection.throttled
        while unsent or flying:
            while unsent and len(flying) < int(places):
                start, end = unsent.pop()
                count = min(size, end - start)
                unsent += [(start + count, end)] if start + count < end else []
                progress.step(
                    f"Calling the {self.artifact.model.role}'s model on row {start + 1:,}"
                )
                request = self.encode(rows.slice(start, count), with_scores=bool(self._with_scores))
                sending = in_background(partial(connection.send_patiently, request))
                flying[sending] = start, count, time.monotonic()
            deadline = min(sent for *_, sent in flying.values()) + connection.timeout + GRACE
            done = wait(flying, deadline - time.monotonic(), FIRST_COMPLETED).done
            if not done:
                connection.refuse(TIMED_OUT)
            for sending in done:
                (start, count, sent), answer = flying.pop(sending), sending.result()
                if answer.status == 413 and count > 1:
                    size = most = min(most, count // 2)
                    unsent.append((start, start + count))
                    continue
                replies[start] = self.decode(answer, count)
                if time.monotonic() - sent < quick:
                    size = min(max(size, 4 * count), most)
            refusals, throttled = connection.throttled - throttled, connection.throttled
            places = max(1, places - refusals if refusals else min(allowed, places + _RECOVERY))
        return [replies[start] for start in sorted(replies)]

    def _expect_rows_in_order(self, rows: pl.DataFrame, replies: list[Reply]) -> None:
        """Ask again for a few rows, shuffled, and refuse a server whose answers do not follow them.

        Neither protocol labels the rows of an answer, so nothing else would show that they are
        mixed up. A model that answers at random also differs from itself, and is let through.
        """
        count = min(_RECHECKED_ROWS, rows.height, self.artifact.keys.batch_size or rows.height)
        picks = np.random.default_rng(self.settings.seed).choice(rows.height, count, replace=False)
        again = self._predict_one(rows[picks])["columns"]
        if any(reply["columns"].keys() != again.keys() for reply in replies):
            return  # which is reported when the replies are joined
        before = {name: _pick([r["columns"][name] for r in replies], picks) for name in again}
        # One row may lie so near a boundary that rounding moves it.
        if _count_differing(before, again) > 1 and not _count_differing(
            again, self._predict_one(rows[picks])["columns"]
        ):
            self.connection.fail(
                "gave other answers for the same rows in another order. It must answer each row "
                "in its place, whatever else is in the batch.",
                WRONG_ANSWER,
            )


def _pick(parts: list[Any], picks: Any) -> list[Any]:
    """Return the entries at `picks` of the parts laid end to end."""
    ends = np.cumsum([len(part) for part in parts])
    which = np.searchsorted(ends, picks, side="right")
    return [parts[part][at - ends[part]] for part, at in zip(which, picks, strict=True)]


def _count_differing(first: dict[str, Any], second: dict[str, Any]) -> int:
    """Return the most rows in which any one column differs by more than rounding."""

    def same(a: Any, b: Any) -> bool:
        if isinstance(a, str | None) or isinstance(b, str | None) or np.shape(a) != np.shape(b):
            return bool(np.array_equal(a, b))
        return bool(np.allclose(a, b, rtol=1e-2, atol=1e-3, equal_nan=True))

    # Other columns may rightly differ, as the time that a batch took does.
    names = (
        first.keys() & {"", "prediction", "score", "class_scores"} or first.keys()
    ) & second.keys()
    pairs = (zip(first[name], second[name], strict=True) for name in names)
    return max((sum(not same(a, b) for a, b in pair) for pair in pairs), default=0)
