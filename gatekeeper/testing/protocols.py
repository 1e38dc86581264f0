"""A protocol, tried on made-up rows with no server."""

import json
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from gatekeeper.api import Codec, ModelProtocol
from gatekeeper.policy.endpoints import Endpoint, find_endpoint
from gatekeeper.testing.subject import Subject

_URL = "https://models.invalid/churn"


def faults(subject: Subject[ModelProtocol]) -> Iterator[str]:
    offers = {"url": _URL, "name": "churn", "input": None, "features": ["a", "b"]}
    codec = subject.call(offers | {"fetch": lambda url: None})
    if not isinstance(codec, Codec):
        yield f"it gave {type(codec).__name__}, not a `Codec`."
        return
    if find_endpoint(codec.url, [Endpoint(url=_URL)]) is None:
        yield "its `url` is not under the manifest's, so a policy that lists that would refuse it."
    rows = pl.DataFrame({"a": [0.5, 1.5], "b": [2.5, 3.5]})
    with subject.provided.running():
        bodies = {json.dumps(codec.encode(each), default=str) for each in (rows, rows.reverse())}
    if len(bodies) == 1:
        yield "its request does not depend on the order of the rows."
    with suppress(Exception):
        if len(codec.decode({"error": "the model is not ready"})):
            yield "it reads predictions from an error message."
