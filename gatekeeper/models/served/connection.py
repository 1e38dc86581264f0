"""Requests to a served model. Each goes to one of the policy's endpoints, and to nowhere else."""

import json
import os
import re
import ssl
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, NoReturn, TypeVar

import httpx

from gatekeeper.common.errors import Fault
from gatekeeper.common.formatting import figure
from gatekeeper.models.artifact import Artifact
from gatekeeper.models.process.process import ModelFailed
from gatekeeper.models.served import NO_TOKEN, NOT_ALLOWED, REFUSED, UNAVAILABLE, WRONG_ANSWER
from gatekeeper.policy.endpoints import find_endpoint
from gatekeeper.policy.schema import Settings

T = TypeVar("T")

ATTEMPTS = 6
_FIRST_PAUSE = 0.05
_TRANSIENT = (None, 408, 429, 500, 502, 503, 504)
_LONGEST_ANSWER = 256 * 2**20
_SHORTEST_SECRET = 12
"""A shorter token, such as `test`, could be a class that the model predicts."""
_IDLE_SECONDS = 1.5
"""Some servers close idle connections after 2 s, and a request that crosses that is lost."""


@dataclass(frozen=True)
class Answer:
    """What came of one request. `status` is None if no complete response arrived."""

    status: int | None
    body: bytes
    """The response's body, or else what went wrong."""
    retry_after: float = 0.0
    timed_out: bool = False


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run `work` on a thread that the gate can abandon, as it cannot those of an executor."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Connection:
    """The connections to one served model. Safe to use from many threads.

    It uses httpx's transport and not its client, so there are no redirects, cookies, proxies or
    credentials from `.netrc` to turn off.
    """

    def __init__(self, artifact: Artifact, settings: Settings) -> None:
        self._artifact, self._endpoints = artifact, settings.endpoints
        self.timeout = settings.probes.timeout
        secure = artifact.name.lower().startswith("https")
        # Reading the trusted certificates takes longer than many requests do.
        self._tls = (
            httpx.create_ssl_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        )
        self._idle: list[httpx.HTTPTransport] = []
        self._tokens: set[str] = set()
        self._closed = threading.Event()
        self._paused_until = 0.0
        self.throttled = 0
        """How often the server has said that it is too busy."""

    def close(self) -> None:
        self._closed.set()
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def fail(self, cause: str, code: str) -> NoReturn:
        """Raise the error for this model, without any token that the server may have echoed."""
        model = self._artifact.model
        cause = f"the {model.role}'s served model {_hide(cause, self._tokens)}"
        error = ModelFailed(Fault(cause, self._artifact.name, code=code))
        error.owner = model
        raise error

    def parse(self, answer: Answer) -> Any:
        """Return an answer's JSON, without any token in it, since messages may quote its values."""
        secrets = (each for each in self._tokens if len(each) >= _SHORTEST_SECRET)
        return json.loads(_hide(answer.body.decode("utf-8-sig"), secrets))

    def allows(self, url: str) -> bool:
        return find_endpoint(url, self._endpoints) is not None

    def build(self, url: str, body: Any = None) -> httpx.Request:
        """Return a POST of `body` as JSON, or a GET if there is none, with its endpoint's token."""
        endpoint = find_endpoint(url, self._endpoints)
        if endpoint is None:
            self.fail(
                "is not among the policy's 'endpoints', so it was not called. If it may be sent "
                f"the rows, add `endpoints: [{{url: {self._artifact.name}}}]` to the policy.",
                NOT_ALLOWED,
            )
        headers = {"Accept": "application/json", "Accept-Encoding": "identity"}
        if endpoint.token:
            token = os.environ.get(endpoint.token, "").strip()
            if not (token and token.isascii() and token.isprintable()):
                cause = f"needs a token, but the variable {endpoint.token} holds none. Set it."
                self.fail(cause, NO_TOKEN)
            self._tokens = self._tokens | {token}
            headers["Authorization"] = f"Bearer {token}"
        if body is None:
            return httpx.Request("GET", url, headers=headers)
        content = json.dumps(body, default=str, separators=(",", ":")).encode()
        headers["Content-Type"] = "application/json"
        return httpx.Request("POST", url, headers=headers, content=content)

    def send(self, request: httpx.Request, seconds: float) -> Answer:
        """Send a request once, and wait `seconds` for its answer.

        A server that trickles its headers can hold this up for longer, so wait for it with `wait`.
        """
        deadline = time.monotonic() + seconds
        request.extensions["timeout"] = httpx.Timeout(max(seconds, 0.001)).as_dict()
        transport = self._take_transport()
        try:
            response, body = transport.handle_request(request), bytearray()
            try:
                for chunk in response.iter_raw():
                    body += chunk
                    if len(body) > _LONGEST_ANSWER:
                        size = figure(_LONGEST_ANSWER, "bytes")
                        self.fail(f"answered with over {size}. Lower 'batch_size'.", WRONG_ANSWER)
                    if time.monotonic() > deadline:
                        return TIMED_OUT
            finally:
                response.close()
        except httpx.TimeoutException:
            return TIMED_OUT
        except (httpx.TransportError, UnicodeError) as error:
            return Answer(None, (str(error) or type(error).__name__).encode())
        finally:
            self._idle.append(transport)
            if self._closed.is_set():
                self.close()
        wait = _parse_retry_after(response.headers.get("Retry-After"))
        return Answer(response.status_code, bytes(body), wait)

    def send_patiently(self, request: httpx.Request, final: tuple[int, ...] = ()) -> Answer:
        """Send a request until it gets a lasting answer, within the attempts and the timeout.

        A `Retry-After` holds back the other threads too. Statuses in `final` are not tried again.
        """
        deadline, answer, pause = time.monotonic() + self.timeout, TIMED_OUT, 0.0
        for attempt in range(ATTEMPTS):
            start = max(time.monotonic() + pause, self._paused_until)
            if start >= deadline or self._closed.wait(start - time.monotonic()):
                break
            answer = self.send(request, deadline - time.monotonic())
            if answer.status not in _TRANSIENT or answer.status in final:
                break
            self.throttled += answer.status in (429, 503)
            self._paused_until = max(self._paused_until, time.monotonic() + answer.retry_after)
            pause = _FIRST_PAUSE * 2**attempt
            if self._paused_until >= deadline:
                self.refuse(answer)
        return answer

    def wait(self, sending: Future[Answer]) -> Answer:
        """Return the answer to a request that has just been started, within the timeout."""
        try:
            return sending.result(self.timeout + GRACE)
        except TimeoutError:
            return TIMED_OUT

    def refuse(self, answer: Answer) -> NoReturn:
        """Raise the error for an answer that holds no predictions."""
        # Tokens are hidden before the text is cut, which could leave part of one.
        text = _hide(answer.body[:65536].decode(errors="replace"), self._tokens)
        status, text = answer.status, text[:4096]
        said = " ".join("".join(c if c.isprintable() else " " for c in text).split())[:300]
        timeout = figure(self.timeout, "seconds")
        if answer.timed_out:
            fix = "If it is only slow, raise `probes: {timeout: ...}` or lower its 'batch_size'."
            self.fail(f"gave no answer within the timeout of {timeout}. {fix}", UNAVAILABLE)
        if status is None:
            self.fail(f"could not be reached: {said}. Check that it is running.", UNAVAILABLE)
        if 300 <= status < 400:
            fix = "Give its final address, in the manifest and in the policy's 'endpoints'."
            self.fail(f"answered with a redirect ({status}), which is not followed. {fix}", REFUSED)
        if status in (401, 403):
            fix = "Check the 'token' of its entry in the policy's 'endpoints'."
        elif status in (429, 503):
            asked = f"It asked for a wait of {figure(answer.retry_after, 'seconds')}. "
            fix = "Lower 'concurrency' or raise 'timeout' under 'probes'."
            fix = asked + fix if answer.retry_after else fix
        else:
            fix = "Check the manifest's 'url', 'protocol', 'features' and 'batch_size'."
        code = UNAVAILABLE if status in _TRANSIENT else REFUSED
        self.fail(f"answered {status}: {said or 'nothing more'}. {fix}", code)

    def _take_transport(self) -> httpx.HTTPTransport:
        """Return a transport for one request. A shared pool slows down as requests pile up."""
        try:
            return self._idle.pop()
        except IndexError:
            limits = httpx.Limits(keepalive_expiry=_IDLE_SECONDS)
            return httpx.HTTPTransport(verify=self._tls, limits=limits)


TIMED_OUT = Answer(None, b"", timed_out=True)
GRACE = 0.1
"""How long after its deadline a thread is given to report that itself."""


def _hide(text: str, tokens: Iterable[str]) -> str:
    """Replace each token by stars, also where JSON, HTML or a URL has escaped its punctuation."""
    escaped = r"(?:\\u[\da-fA-F]{4}|%[\da-fA-F]{2}|&#?\w{1,6};|\\{0,3}"
    for token in tokens:
        pattern = "".join(c if c.isalnum() else f"{escaped}{re.escape(c)})" for c in token)
        text = re.sub(pattern, "***", text)
    return text


def _parse_retry_after(header: str | None) -> float:
    """Return the seconds in a `Retry-After`, which is a number or a date, or 0 if it is neither."""
    if header is None:
        return 0.0
    with suppress(ValueError):
        return min(max(0.0, float(header)), 1e9)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return 0.0
