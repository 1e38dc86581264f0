"""Sends the ledger's notices to the operator's addresses, signed as Standard Webhooks says."""

import base64
import hmac
import logging
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.ledger.database import Database
from gatekeeper.ledger.outbox import Delivery, Outbox
from gatekeeper.ledger.records import canonical, hash_text
from gatekeeper.server import outbound
from gatekeeper.server.config import Config, Webhook, read_secrets
from gatekeeper.server.logs import log
from gatekeeper.server.metrics import Metrics

_POLL_SECONDS = 1.0
_LONGEST_PAUSE = 3600


@contextmanager
def sending(config: Config, database: Database, metrics: Metrics) -> Iterator[None]:
    """Send webhooks until the block ends. Each address has a thread, so none delays another."""
    stop = threading.Event()
    senders = [_Sender(each, config.url, database, metrics) for each in config.webhooks]
    threads = [threading.Thread(target=each.run, args=[stop], daemon=True) for each in senders]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        deadline = time.monotonic() + outbound.SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))


class _Sender:
    def __init__(self, hook: Webhook, site: str | None, database: Database, metrics: Metrics):
        self._url, self._site, self._keys = hook.url, site, read_secrets(hook.secret)
        # The rest of an address is often a secret, so neither the log nor the ledger has it.
        self._host, self._metrics = urlsplit(hook.url).netloc, metrics
        self._outbox = Outbox(database, hash_text(hook.url), hook.events)
        self._outbox.open()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                if delivery := self._outbox.take():
                    self._deliver(delivery)
                    continue
            except Exception as error:  # the thread must outlive any fault, or notices would stop
                cause = str(error) if isinstance(error, GatekeeperError) else type(error).__name__
                log("webhooks held up", logging.ERROR, receiver=self._host, cause=cause)
            stop.wait(_POLL_SECONDS)

    def _deliver(self, delivery: Delivery) -> None:
        cause = self._post(delivery)
        self._metrics.webhooks.labels(self._host, "failed" if cause else "delivered").inc()
        said = {"receiver": self._host, "id": delivery.record, "attempt": delivery.attempt}
        if cause is None:
            self._outbox.finish(delivery)
            return log("webhook delivered", logging.INFO, **said)
        pause = min(2 ** min(delivery.attempt, 16) * random.uniform(0.5, 1), _LONGEST_PAUSE)
        self._outbox.postpone(delivery, pause)
        return log("webhook failed", logging.WARNING, **said, cause=cause, retry_in=round(pause))

    def _post(self, delivery: Delivery) -> str | None:
        """Send one notice, and return why it was not accepted, or None if it was."""
        link = {"url": f"{self._site}/records/{delivery.record}"} if self._site else {}
        body = canonical(delivery.body | {"data": delivery.body["data"] | link}).encode()
        now = str(int(time.time()))
        signed = f"{delivery.message_id}.{now}.".encode() + body
        digests = (base64.b64encode(hmac.digest(key, signed, "sha256")) for key in self._keys)
        headers = {
            "content-type": "application/json",
            "webhook-id": delivery.message_id,
            "webhook-timestamp": now,
            "webhook-signature": " ".join(f"v1,{each.decode()}" for each in digests),
        }
        try:
            with (
                outbound.open_client(self._url) as client,
                client.stream("POST", self._url, content=body, headers=headers) as answer,
            ):
                return None if answer.is_success else f"it answered {answer.status_code}"
        except outbound.FAILURES as error:
            return f"{type(error).__name__}: {error}".replace(self._url, self._host)
