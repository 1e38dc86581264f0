"""Messages between the gate and the worker.

Requests are pickled. Replies are JSON and raw numbers, because unpickling one would let the
model run code in the gate.
"""

import json
import pickle
import struct
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

Read = Callable[[int], bytearray]
Parts = Iterator[bytes | memoryview]

UNLOADABLE = "model_unloadable"
"""The code of a model that does not load although its runner and libraries are there."""

_LENGTH = struct.Struct("!Q")
_LONGEST_REPLY = 2**32


def request_parts(name: str, arguments: dict[str, Any]) -> Parts:
    buffers: list[pickle.PickleBuffer] = []
    body = pickle.dumps((name, arguments), protocol=5, buffer_callback=buffers.append)
    yield _LENGTH.pack(len(buffers))
    for part in (memoryview(body), *(buffer.raw() for buffer in buffers)):
        yield from _framed(part)


def read_request(read: Read) -> tuple[str, dict[str, Any]]:
    body, *buffers = (read(_length(read)) for _ in range(_length(read) + 1))
    name, arguments = pickle.loads(body, buffers=buffers)
    return name, arguments


def reply_parts(reply: dict[str, Any]) -> Parts:
    arrays = []

    def described(array: Any) -> dict[str, Any]:
        arrays.append(np.ascontiguousarray(array))
        return {"\0dtype": array.dtype.str, "shape": array.shape}

    yield from _framed(memoryview(json.dumps(reply, default=described).encode()))
    for array in arrays:
        yield from _framed(array.reshape(-1).view(np.uint8).data)


def read_reply(read: Read) -> dict[str, Any]:
    """Read one reply, or raise `ValueError` if the bytes are not one."""

    def part() -> bytearray:
        length = _length(read)
        if length > _LONGEST_REPLY:
            raise ValueError("the reply is too long")
        return read(length)

    def revived(found: dict[str, Any]) -> Any:
        if "\0dtype" not in found:
            return found
        return np.frombuffer(part(), found["\0dtype"]).reshape(found["shape"])

    reply: dict[str, Any] = json.loads(part(), object_hook=revived)
    return reply


def receive_exactly(size: int, receive_into: Callable[[memoryview], int]) -> bytearray:
    """Receive exactly `size` bytes, or raise `EOFError`."""
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        count = receive_into(rest)
        if count == 0:
            raise EOFError
        rest = rest[count:]
    return data


def _framed(part: memoryview) -> Parts:
    yield _LENGTH.pack(part.nbytes)
    yield part


def _length(read: Read) -> int:
    return int(_LENGTH.unpack(read(_LENGTH.size))[0])
