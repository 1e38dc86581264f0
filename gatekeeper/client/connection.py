"""Requests to a server: retried under one key, and never redirected."""

import json
import random
import re
import ssl
import time
import uuid
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from gatekeeper.client.token import VARIABLE, Token
from gatekeeper.common import progress
from gatekeeper.common.errors import Fault, GatekeeperError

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


class Server:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url.strip())
            host, _ = parts.hostname, parts.port  # a faulty port raises
            plain = re.fullmatch(r"https?://[!-~]+", url.strip(), re.IGNORECASE)
            if not (plain and host) or parts.query or parts.fragment or "@" in parts.netloc:
                raise ValueError
        except ValueError:
            raise GatekeeperError(
                "The server must be a URL such as https://gate.example.com or "
                f"http://127.0.0.1:8000. The token goes in {VARIABLE}, and not in the URL."
            ) from None
        self.url = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"
        self._token = Token(self.url)
        # Over plain HTTP a proxy would read the token, so none is used.
        self._proxy = _find_proxy(parts.netloc) if parts.scheme == "https" else None
        # The system's authorities and SSL_CERT_FILE, and not the bundle that httpx would use.
        self._trust = ssl.create_default_context() if parts.scheme == "https" else False
        self._met = False

    def get(self, path: str) -> Any:
        """Return the JSON of a successful GET."""
        return self._ask("GET", path, _ANSWER_SECONDS, {}, {})

    def post(self, path: str, seconds: float = _ANSWER_SECONDS, **body: Any) -> Any:
        """Return the JSON of a successful POST. `body` is httpx's `json`, `data` or `files`.

        Every retry has the same idempotency key, so the server acts on the request only once.
        """
        return self._ask("POST", path, seconds, {"Idempotency-Key": uuid.uuid4().hex}, body)

    def _ask(
        self, method: str, path: str, seconds: float, headers: dict[str, str], body: dict[str, Any]
    ) -> Any:
        headers = headers | {"Accept": "application/json"}
        pauses = iter(_PAUSES if self._met else _UNKNOWN_PAUSES)
        busy_pauses = iter(_BUSY_PAUSES)
        seconds = seconds if self._met else _FIRST_ANSWER_SECONDS
        while True:
            headers["Authorization"] = f"Bearer {self._token.read()}"
            try:
                answer, data = self._exchange(method, path, seconds, headers=headers, **body)
            except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
                hopeless = isinstance(error, httpx.TimeoutException) or _find_distrust(error)
                if hopeless or (pause := next(pauses, None)) is None:
                    raise self._unreachable(error, sent=method == "POST") from None
            else:
                pause = next(busy_pauses if answer.status_code == 429 else pauses, None)
                if answer.status_code not in _BUSY or pause is None:
                    return self._content(answer.status_code, data)
                asked = re.fullmatch(r"[0-9]{1,6}", answer.headers.get("Retry-After", ""))
                pause = max(pause, min(int(asked[0]) if asked else 0, _LONGEST_PAUSE))
            progress.step("Waiting for the server")
            time.sleep(pause * random.uniform(1, 1.3))

    def not_ours(self, what: str = "its answer is not Gatekeeper's") -> GatekeeperError:
        return GatekeeperError(
            f"The server {self.url} cannot be used: {what}. Check the URL, and that the server "
            "runs the same release."
        )

    def _exchange(
        self, method: str, path: str, seconds: float, **request: Any
    ) -> tuple[httpx.Response, bytes]:
        """Send one request, and return the response with a body of at most `_LARGEST_ANSWER`."""
        timeout, data = httpx.Timeout(seconds, connect=_CONNECT_SECONDS), bytearray()
        with (
            httpx.Client(verify=self._trust, proxy=self._proxy, trust_env=False) as client,
            client.stream(method, self.url + path, timeout=timeout, **request) as response,
        ):
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > _LARGEST_ANSWER:
                    raise self.not_ours()
        return response, bytes(data)

    def _content(self, status: int, data: bytes) -> Any:
        if 300 <= status < 400:
            raise self.not_ours("it redirects, and the token is never sent on to another address")
        try:
            content = json.loads(self._token.hide(data.decode()))
            if status == 200:
                self._met = True
                return content
            faults = [_fault(**each) for each in content["errors"]] or [_fault()]
        except (ValueError, LookupError, TypeError, RecursionError):
            phrase = httpx.codes.get_reason_phrase(status)
            said = f"it answered {status} {phrase}".strip()
            raise (self.not_ours() if status == 200 else self.not_ours(said)) from None
        if status == 401:
            cause = f"The server {self.url} does not accept {self._token.origin}."
            raise GatekeeperError(f"{cause} {faults[0]}")
        raise GatekeeperError(*faults)

    def _unreachable(self, error: Exception, *, sent: bool) -> GatekeeperError:
        garbled = isinstance(error, httpx.RemoteProtocolError)
        cause = (
            "no whole HTTP answer came" if garbled else re.sub(r"^\[Errno \S+\] ", "", str(error))
        )
        fix = "Check the URL, and that the server is running."
        if distrust := _find_distrust(error):
            cause = f"its certificate is not trusted ({distrust.verify_message.rstrip('.')})"
            fix = "For a private authority, set SSL_CERT_FILE."
        elif sent:
            fix = "The request may have been recorded: see `gatekeeper history`."
        elif self._proxy:
            fix = "Check the URL and HTTPS_PROXY, or list the server in NO_PROXY."
        way = (
            f" through the proxy {self._proxy.url.host}:{self._proxy.url.port}"
            if self._proxy
            else ""
        )
        return GatekeeperError(
            f"Cannot reach the server {self.url}{way}: {str(cause).rstrip('.')}. {fix}",
            code="server_unreachable",
        )


def _fault(
    message: object = "The server refused.",
    file: object = None,
    line: object = None,
    code: object = None,
) -> Fault:
    """Rebuild a fault from a server's reply, whose message already starts with its place."""
    kind = code if isinstance(code, str) else Fault.code
    place = (
        Fault("", file, line if isinstance(line, int) else None) if isinstance(file, str) else None
    )
    if place and str(message).startswith(str(place)):
        return Fault(str(message).removeprefix(str(place)), place.file, place.line, kind)
    return Fault(str(message), code=kind)


def _find_proxy(netloc: str) -> httpx.Proxy | None:
    """Return the proxy that HTTPS_PROXY names, unless NO_PROXY lists the server."""
    named = getproxies().get("https", "").strip()
    if not named or proxy_bypass(netloc):
        return None
    with suppress(ValueError, httpx.InvalidURL):
        proxy = httpx.Proxy(named if "://" in named else f"http://{named}")
        if proxy.url.scheme == "http" and proxy.url.host:
            return proxy
    raise GatekeeperError(  # it is not quoted, since it may hold a password
        "HTTPS_PROXY must be a URL such as http://proxy.example.com:3128. Fix it, or list the "
        "server in NO_PROXY."
    )


def _find_distrust(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    """Return the failure to verify a certificate that lies behind an error, if one does."""
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error
