"""An OpenID provider's public keys: found by discovery, kept for a while, and fetched again."""

import json
import logging
import math
import threading
import time
from typing import Any

import jwt

from gatekeeper.common.errors import Fault
from gatekeeper.server import outbound
from gatekeeper.server.config import Issuer, check_secure_url
from gatekeeper.server.logs import log
from gatekeeper.server.refusals import Refusal

_FRESH_SECONDS = 300
_USABLE_SECONDS = 3600
"""How long keys still serve while their provider is out of reach."""
_PAUSE_SECONDS = 5
"""Between two fetches, so that made-up tokens cannot flood the provider."""
_MOST_BYTES = 2**20


class SigningKeys:
    def __init__(self, issuer: Issuer) -> None:
        self._issuer, self._lock = issuer, threading.Lock()
        self._keys: list[jwt.PyJWK] = []
        self._fetched = self._tried = -math.inf

    def find(self, key_id: str | None) -> list[jwt.PyJWK]:
        """Return the keys that may have signed a token with this `kid`. Raises a 503."""
        is_known = bool(self._select(key_id))
        is_due = not is_known or time.monotonic() - self._fetched > _FRESH_SECONDS
        # While one request fetches, those that have a key carry on with it.
        if is_due and self._lock.acquire(timeout=0 if is_known else outbound.SECONDS):
            try:
                self._refresh()
            finally:
                self._lock.release()
        found = self._select(key_id)
        if not found and (self._tried > self._fetched or not self._keys):
            cause = "The server cannot fetch the keys of this token's issuer. See the server's log."
            raise Refusal(503, Fault(cause, code="issuer_unreachable"))
        return found

    def _select(self, key_id: str | None) -> list[jwt.PyJWK]:
        if time.monotonic() - self._fetched > _USABLE_SECONDS:
            return []
        return [key for key in self._keys if key_id in (None, key.key_id)]

    def _refresh(self) -> None:
        if time.monotonic() - self._tried < _PAUSE_SECONDS:
            return
        try:
            found = jwt.PyJWKSet.from_dict(_fetch(self._issuer.keys or self._discover())).keys
        except (*outbound.FAILURES, jwt.PyJWTError, KeyError, TypeError, AttributeError) as error:
            cause = f"{type(error).__name__}: {error}"
            log("issuer unreachable", logging.ERROR, issuer=self._issuer.issuer, cause=cause)
            self._tried = time.monotonic()
        else:
            self._keys = [key for key in found if key.public_key_use in (None, "sig")]
            self._fetched = self._tried = time.monotonic()

    def _discover(self) -> str:
        issuer = self._issuer.issuer
        found = _fetch(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
        if found["issuer"] != issuer:
            raise ValueError(f"it calls itself {found['issuer']!r}. Write `issuer` exactly so.")
        return check_secure_url(found["jwks_uri"])


def _fetch(url: str) -> Any:
    data, deadline = bytearray(), time.monotonic() + outbound.SECONDS
    with outbound.open_client(url) as client, client.stream("GET", url) as answer:
        for chunk in answer.raise_for_status().iter_bytes():
            data += chunk
            if len(data) > _MOST_BYTES or time.monotonic() > deadline:
                raise ValueError(f"the answer from {url} is too large or too slow.")
    return json.loads(data)
