"""One 64-bit number for each row, the same wherever equal values are."""

import zlib
from collections.abc import Iterable

import numpy as np
import polars as pl

from gatekeeper.api import Floats, Ints
from gatekeeper.measure.data.columns import Column
from gatekeeper.measure.data.levels import respell
from gatekeeper.measure.data.parts import Kept

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_CHUNK = 1024
_CACHED = 32_768
"""So many hashes stay in the processor's cache while they are mixed."""


def row_hashes(columns: Iterable[Floats]) -> Ints:
    """Hash each row of some columns.

    `columns` hold floats or codes, and may be matrices. Empty if there are none.
    """
    hashes = None
    for column in columns:
        bits = _bits(column) if column.ndim == 1 else _folded(column)
        hashes = _mixed(bits if hashes is None else bits + hashes)
    return np.empty(0, np.uint64) if hashes is None else hashes


def hash_cells(column: Column, seed: int = 0) -> Ints:
    """Hash a column of both tables, end to end, alike in every partition.

    The hashes depend on its name, so the sum over some columns is a hash of the whole row.
    """
    name = _mixed(np.array([zlib.crc32(column.name.encode(errors="replace"), seed)], np.uint64))
    if column.levels is not None:
        levels = np.append(respell(column.levels).hash(seed).to_numpy(), np.uint64(0))
        coded: Ints = _mixed(levels + name)[np.concatenate(column.values)]
        return coded
    hashes, at = np.empty(sum(map(len, column.values)), np.uint64), 0
    for values in column.values:
        for start in range(0, len(values), _CACHED):
            run = values[start : start + _CACHED]
            bits = _bits(run) if run.ndim == 1 else _folded(run)
            hashes[at : at + len(run)] = _mixed(np.add(bits, name, out=bits))
            at += len(run)
    return hashes


def add_hashes(kept: Kept, hashes: dict[str, Ints]) -> None:
    """Add hashes to the kept columns of the same names."""
    for name, each in hashes.items():
        kept[name] = pl.Series(kept[name].to_numpy() + each if name in kept else each)


def _folded(matrix: Floats) -> Ints:
    places = _mixed(np.arange(matrix.shape[1], dtype=np.uint64))
    chunks = (matrix[at : at + _CHUNK] for at in range(0, len(matrix), _CHUNK))
    return np.concatenate([_mixed(_bits(chunk) + places).sum(axis=1) for chunk in chunks])


def _bits(values: Floats) -> Ints:
    if values.dtype.kind != "f":
        return values.astype(np.uint64)
    # Zero and NaN can each be written in more than one way.
    plain: Floats = np.add(values, 0.0, dtype=float)
    plain[np.isnan(plain)] = np.nan
    return plain.view(np.uint64)


def _mixed(bits: Ints) -> Ints:
    """Scramble 64-bit integers, in place."""
    for _ in range(2):
        bits ^= bits >> _HALF
        bits *= _ODD
    return bits
