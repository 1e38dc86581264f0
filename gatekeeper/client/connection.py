"""Requests to a server: retried under one key, and never redirected."""

import http.client
import json
import os
import random
import re
import ssl
import time
import uuid
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from gatekeeper.client.proxy import proxy_for
from gatekeeper.common import progress
from gatekeeper.common.errors import Fault, GatekeeperError

TOKEN_VARIABLE = "GATEKEEPER_TOKEN"

_CONNECT_SECONDS = 5.0
_ANSWER_SECONDS = 60.0
_FIRST_ANSWER_SECONDS = 10.0
_LARGEST_ANSWER = 256 * 2**20
_BUSY = (408, 429, 502, 503, 504)
# Pauses between tries. A server that has answered may only be restarting, and is given longer.
_UNKNOWN_PAUSES = (0.2, 0.5, 1.0)
_PAUSES = (0.1, 0.5, 1.0, 2.0, 4.0)
_BUSY_PAUSES = (0.5, 1.0, 1.0, 2.0, 2.0, 4.0, 4.0, 4.0, 4.0, 4.0)
_LONGEST_PAUSE = 5


@dataclass(frozen=True)
class Body:
    media_type: str
    pieces: Sequence[bytes]


@dataclass(frozen=True)
class _Answer:
    status: int
    data: bytes
    retry_after: int


class Server:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url.strip())
            self._host, self._port = parts.hostname or "", parts.port
            plain = re.fullmatch(r"https?://[!-~]+", url.strip(), re.IGNORECASE)
            if not (plain and self._host) or parts.query or parts.fragment or "@" in parts.netloc:
                raise ValueError
        except ValueError:
            raise GatekeeperError(
                "The server must be a URL such as https://gate.example.com or "
                f"http://127.0.0.1:8000. The token goes in {TOKEN_VARIABLE}, and not in the URL."
            ) from None
        self._secure, self._prefix = parts.scheme == "https", parts.path.rstrip("/")
        self.url = f"{parts.scheme}://{parts.netloc}{self._prefix}"
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not re.fullmatch(r"[!-~]{1,500}", self._token):
            found = "is not a token" if self._token else "is not set"
            raise GatekeeperError(
                f"{TOKEN_VARIABLE} {found}. Set it to one from `gatekeeper token create`."
            )
        # Over plain HTTP a proxy would read the token, so none is used.
        self._proxy = proxy_for(parts.netloc) if self._secure else None
        self._met = False

    def ask(self, path: str, body: Body | None = None, seconds: float = _ANSWER_SECONDS) -> Any:
        """The JSON of a 200. With a body it is a POST, which a retry does not repeat."""
        headers = {"Authorization": f"Bearer {self._token}", "Accept": "application/json"}
        if body:
            size = sum(map(len, body.pieces))
            headers |= {"Content-Type": body.media_type, "Content-Length": str(size)}
            headers["Idempotency-Key"] = uuid.uuid4().hex
        pauses = iter(_PAUSES if self._met else _UNKNOWN_PAUSES)
        busy_pauses = iter(_BUSY_PAUSES)
        seconds = seconds if self._met else _FIRST_ANSWER_SECONDS
        while True:
            try:
                answer = self._exchange(path, headers, body, seconds)
            except (OSError, http.client.HTTPException, UnicodeError) as error:
                hopeless = isinstance(error, TimeoutError | ssl.SSLCertVerificationError)
                if hopeless or (pause := next(pauses, None)) is None:
                    raise self._unreachable(error, sent=body is not None) from None
            else:
                pause = next(busy_pauses if answer.status == 429 else pauses, None)
                if answer.status not in _BUSY or pause is None:
                    return self._content(answer)
                pause = max(pause, min(answer.retry_after, _LONGEST_PAUSE))
            progress.step("Waiting for the server")
            time.sleep(pause * random.uniform(1, 1.3))

    def not_ours(self, what: str = "its answer is not Gatekeeper's") -> GatekeeperError:
        return GatekeeperError(
            f"The server {self.url} cannot be used: {what}. Check the URL, and that the server "
            "runs the same release."
        )

    def _connection(self) -> http.client.HTTPConnection:
        kind = http.client.HTTPSConnection if self._secure else http.client.HTTPConnection
        port = kind.default_port if self._port is None else self._port
        if self._proxy is None:
            return kind(self._host, port, timeout=_CONNECT_SECONDS)
        connection = kind(self._proxy.host, self._proxy.port, timeout=_CONNECT_SECONDS)
        connection.set_tunnel(self._host, port, dict(self._proxy.headers))
        return connection

    def _exchange(
        self, path: str, headers: dict[str, str], body: Body | None, seconds: float
    ) -> _Answer:
        with closing(self._connection()) as connection:
            connection.connect()
            connection.sock.settimeout(seconds)
            # A refusal may come before the upload is over, and is then still there to read.
            with suppress(ConnectionError, ssl.SSLEOFError):
                pieces = body.pieces if body else None
                connection.request("POST" if body else "GET", self._prefix + path, pieces, headers)
            response = connection.getresponse()
            data = response.read(_LARGEST_ANSWER)
            if response.length and len(data) < _LARGEST_ANSWER:
                raise ConnectionError("the answer was cut short")
            wait = re.fullmatch(r"[0-9]{1,6}", response.getheader("Retry-After", ""))
            return _Answer(response.status, data, int(wait[0]) if wait else 0)

    def _content(self, answer: _Answer) -> Any:
        status = answer.status
        if 300 <= status < 400:
            raise self.not_ours("it redirects, and the token is never sent on to another address")
        try:
            # Whatever answered has had the token, and might quote it.
            text = answer.data.decode()
            content = json.loads(
                text.replace(self._token, "***") if len(self._token) > 15 else text
            )
            if status == 200:
                self._met = True
                return content
            faults = [_fault(**each) for each in content["errors"]] or [_fault()]
        except (ValueError, LookupError, TypeError, RecursionError):
            phrase = http.client.responses.get(status, "")
            said = f"it answered {status} {phrase}".strip()
            raise (self.not_ours() if status == 200 else self.not_ours(said)) from None
        if status == 401:
            cause = f"The server {self.url} does not accept the token in {TOKEN_VARIABLE}."
            raise GatekeeperError(f"{cause} {faults[0]}")
        raise GatekeeperError(*faults)

    def _unreachable(self, error: Exception, *, sent: bool) -> GatekeeperError:
        garbled = isinstance(error, http.client.HTTPException) and not isinstance(error, OSError)
        cause = (
            "no whole HTTP answer came" if garbled else getattr(error, "strerror", None) or error
        )
        fix = "Check the URL, and that the server is running."
        if isinstance(error, ssl.SSLCertVerificationError):
            cause = f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
            fix = "For a private authority, set SSL_CERT_FILE."
        elif sent:
            fix = "The request may have been recorded: see `gatekeeper history`."
        elif self._proxy:
            fix = "Check the URL and HTTPS_PROXY, or list the server in NO_PROXY."
        way = f" through the proxy {self._proxy.host}:{self._proxy.port}" if self._proxy else ""
        return GatekeeperError(
            f"Cannot reach the server {self.url}{way}: {str(cause).rstrip('.')}. {fix}"
        )


def _fault(
    message: object = "The server refused.",
    file: object = None,
    line: object = None,
    code: object = None,
) -> Fault:
    """The message already starts with its place."""
    kind = code if isinstance(code, str) else Fault.code
    place = (
        Fault("", file, line if isinstance(line, int) else None) if isinstance(file, str) else None
    )
    if place and str(message).startswith(str(place)):
        return Fault(str(message).removeprefix(str(place)), place.file, place.line, kind)
    return Fault(str(message), code=kind)
