"""Limits the work in flight, so that no token's uploads can keep another's from being judged."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from gatekeeper.common.errors import Fault
from gatekeeper.server.refusals import Refusal


class Slots:
    """Counts each token's requests from their first byte, and everyone's once they are whole.

    An upload that is still arriving takes only one of its own token's slots.
    """

    def __init__(self, most: int) -> None:
        self._most, self._lock = most, threading.Lock()
        self._taken: Counter[int | str | None] = Counter()

    @contextmanager
    def taking(self, token: int | str | None) -> Iterator[None]:
        """Hold a slot of the token with this id, or with None a shared one. Raises a 429."""
        with self._lock:
            for owner in (token, None):
                if self._taken[owner] >= self._most:
                    whose = "The server" if owner is None else "This token"
                    cause = f"{whose} has its limit of {self._most} in progress. Try again shortly."
                    raise Refusal(429, Fault(cause, code="too_many_in_flight"))
            self._taken[token] += 1
        try:
            yield
        finally:
            with self._lock:
                self._taken -= Counter([token])
