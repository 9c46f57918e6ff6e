"""What a pass remembers of earlier blocks, to number distinct rows as they stream by."""

from __future__ import annotations

import sys
from collections.abc import Hashable

import numpy as np
import pyarrow as pa

from ...memory.buffers import Array, Block
from ...memory.strings import Strings
from . import equality
from .chunks import gather
from .integers import number_integers
from .numbering import number_rows
from .state import ByteLog, Growing, check_fits
from .table import ABSENT, KeyTable

_DICT_ENTRY_BYTES = 100


class RowLog:
    """Copies of rows, against which later hash matches are confirmed."""

    def __init__(self) -> None:
        self._data = ByteLog()
        self._offsets = Growing(np.zeros(1, np.int64))  # of strings
        self._count = 0

    @property
    def nbytes(self) -> int:
        return self._data.nbytes + self._offsets.nbytes

    def append(self, rows: Block) -> None:
        self._count += len(rows)
        if type(rows) is Strings:
            offsets, data = rows.offsets_and_data()
            self._offsets.append(offsets[1:] + self._offsets.values[-1])
            self._data.append(np.frombuffer(data, np.uint8))
        else:
            self._data.append(np.ascontiguousarray(rows).reshape(-1).view(np.uint8))

    def take(self, numbers: Array, like: Block) -> Block:
        """Some of the rows, which have the dtype and shape of those of `like`."""
        shape, width = like.shape[1:], equality.width_of(like)
        if type(like) is not Strings:
            return self._data.values.view(like.dtype).reshape(self._count, *shape)[numbers]
        buffers = [None, pa.py_buffer(self._offsets.values), pa.py_buffer(self._data.values)]
        pool = Strings(pa.Array.from_buffers(like.dtype.arrow, self._count * width, buffers))
        codes = numbers.astype(np.int64)[:, None] * width + np.arange(width)
        return pool.with_codes(codes.reshape(len(numbers), *shape)).copy()


class Seen:
    """The distinct rows so far. Each block costs time for its own rows only."""

    def __init__(self, function: str, equal_nan: bool, repeated: Array | None = None) -> None:
        """If `repeated` lists the hashes that occur twice, no other row need be remembered."""
        self.count = 0
        self._function, self._equal_nan = function, equal_nan
        self._repeated = None if repeated is None else KeyTable(repeated)
        self._table = KeyTable(np.empty(0, np.int64))
        self._numbers = Growing(np.empty(0, np.int64))  # of the table's entries
        self._rows = RowLog()  # of the table's entries, if its keys are hashes
        self._collided: dict[Hashable, int] = {}  # rows whose hash another row has in the table
        self._collided_bytes = 0

    def add(self, x: Block) -> tuple[Array, Array, Array]:
        """The block's own ids, the overall number for each id, and the rows that are new."""
        if type(x) is Strings or equality.fits_a_key(x):
            ids, firsts = number_rows(x, self._equal_nan)
            keys = equality.keys_of(gather(x, firsts), self._equal_nan)
        else:
            hashes = equality.hash_rows(x, self._equal_nan)
            ids, firsts = number_rows(x, self._equal_nan, hashes)
            keys = hashes.take(firsts)
        entries = self._table.find(keys)
        numbers = self._recall(x, firsts, entries)
        new = np.flatnonzero(numbers == ABSENT)
        numbers[new] = np.arange(self.count, self.count + len(new))
        self.count += len(new)
        kept = new if self._repeated is None else new[self._repeated.find(keys[new]) != ABSENT]
        if len(kept):
            self._remember(gather(x, firsts[kept]), keys[kept], numbers[kept], entries[kept])
        return ids, numbers, firsts[new]

    def _recall(self, x: Block, rows: Array, entries: Array) -> Array:
        numbers = np.full(len(rows), ABSENT, np.int64)
        hits = np.flatnonzero(entries != ABSENT)
        numbers[hits] = self._numbers.values.take(entries[hits])
        if len(hits) and not equality.fits_a_key(x):
            earlier, in_order = self._rows.take(entries[hits], x), np.arange(len(hits))
            strays = hits[equality.differ(x, rows[hits], earlier, in_order, self._equal_nan)]
            if len(strays):
                exact = equality.exact_keys(x[rows[strays]])
                numbers[strays] = [self._collided.get(key, ABSENT) for key in exact]
        return numbers

    def _remember(self, rows: Block, keys: Array, numbers: Array, entries: Array) -> None:
        wanted = np.ones(len(rows), bool) if self._equal_nan else ~equality.has_nan(rows)
        owners = np.flatnonzero(wanted & (entries == ABSENT))
        if not equality.fits_a_key(rows):
            owners = owners[number_integers(keys[owners]).firsts]
            self._rows.append(gather(rows, owners))
            wanted[owners] = False
            if wanted.any():
                exact = equality.exact_keys(rows[wanted])
                self._collided.update(zip(exact, numbers[wanted].tolist(), strict=True))
                self._collided_bytes += sum(sys.getsizeof(key) + _DICT_ENTRY_BYTES for key in exact)
        self._table.add(keys[owners])
        self._numbers.append(numbers[owners])
        parts = (self._table, self._numbers, self._rows, self._repeated)
        held = self._collided_bytes + sum(part.nbytes for part in parts if part is not None)
        check_fits(self._function, f"track of {self.count:,} distinct values", held)
