"""One Arrow IPC file or stream, read by column and record batch. A local one is mapped."""

from __future__ import annotations

import io
import weakref
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate
from typing import Any

import pyarrow as pa

from ..memory.columns.arrays import member
from ..memory.columns.rawtype import estimated_bytes, has_fixed_size
from ..memory.columns.withheld import reveal
from .ipc_index import Index, read_index
from .stored import Damaged, StoredFile, naming

_GUESSED_COMPRESSION = 3
_WIDE_COLUMNS = 100
_COPIED_BYTES = 1 << 20

Path = tuple[str, ...]
Fetch = Callable[[int, int], Any]  # takes a size and an offset, and gives a buffer


class IpcShard:
    """An IPC file whose batches have been located. It is thread-safe, and pickles as its name.

    It holds the file only through the arrays that it hands out.
    """

    def __init__(self, file: StoredFile) -> None:
        self.__setstate__({"file": file})
        self.schema  # noqa: B018 (so that a bad file fails the scan)

    def __getstate__(self) -> dict[str, Any]:
        return {"file": self.file}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.file: StoredFile = state["file"]
        self._in_use: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()
        self._validated: set[tuple[str, int]] = set()

    @cached_property
    def _index(self) -> Index:
        with self.file.open() as handle:
            return read_index(self.file, handle.read_at)

    @cached_property
    def schema(self) -> pa.Schema:
        with naming(self.file):
            return reveal(pa.ipc.read_schema(pa.py_buffer(self._index.schema)))

    @cached_property
    def fields(self) -> pa.Schema:
        """The schema without the file's metadata."""
        return self.schema.remove_metadata()

    @cached_property
    def group_rows(self) -> list[int]:
        return [batch.rows for batch in self._index.batches]

    def read_batches(self, column: Path, groups: Sequence[int]) -> Iterator[pa.Array]:
        """A column of some batches, in rising order.

        While one is in use every reader gets the same object, so that its slices can be rejoined.
        """
        name = column[0]
        field = self.schema.get_field_index(name)
        with self._open() as fetch:
            if len(self.schema) > _WIDE_COLUMNS and all(map(self.is_mapped, groups)):
                wholes = (self._whole_batch(fetch, group) for group in groups)
                batches = ((whole.select([field]), whole) for whole in wholes)
            else:
                options = pa.ipc.IpcReadOptions(included_fields=[field], use_threads=False)
                batches = ((batch, None) for batch in self._batches(fetch, groups, options))
            for group, (batch, whole) in zip(groups, batches, strict=False):
                self.file.check()
                # pyarrow trusts a batch's offsets and sizes, and would crash on damaged ones.
                batch.validate(full=(name, group) not in self._validated)
                self._validated.add((name, group))
                if batch.num_rows != self.group_rows[group]:
                    raise Damaged("a batch has another length than its metadata declares")
                array = batch.column(0)
                for inner in column[1:]:
                    array = member(array, inner)
                if whole is not None:
                    weakref.finalize(array, id, whole)  # keeps it for the other columns' readers
                yield self._in_use.setdefault((column, group), array)

    def _whole_batch(self, fetch: Fetch, group: int) -> pa.RecordBatch:
        """A mapped batch, which its columns share: parsing it for each would be quadratic."""
        batch = self._in_use.get(group)
        if batch is None:
            (batch,) = self._batches(fetch, [group], pa.ipc.IpcReadOptions(use_threads=False))
            batch.validate()
        return self._in_use.setdefault(group, batch)

    @contextmanager
    def _open(self) -> Iterator[Fetch]:
        if self.file.is_remote:
            with self.file.open_unchecked() as handle:
                yield handle.read_at
            return
        with naming(self.file):
            mapped = self._in_use.get("mapping")
            if mapped is None:
                with pa.memory_map(self.file.path) as source:
                    mapped = self._in_use["mapping"] = source.read_buffer()
            self.file.check()  # reading a mapping past the end of its file would crash
            # Slices of this buffer keep `mapped` itself alive, so a file is mapped only once.
            whole = pa.foreign_buffer(mapped.address, mapped.size, mapped)
            yield lambda size, offset: whole.slice(offset, size)

    def _batches(self, fetch: Fetch, groups: Sequence[int], options: Any) -> Iterator[Any]:
        index = self._index
        if self.file.is_remote and index.footer:
            # Only pyarrow's file reader fetches single columns. It copies, so it is no use locally.
            pieces = [(0, self.file.size - len(index.footer)), index.footer]
            reader = pa.ipc.open_file(_Spliced(fetch, pieces), options=options)
            return map(reader.get_batch, groups)
        stream: list[Any] = [index.schema]
        for group, previous in zip(groups, [-1, *groups], strict=False):
            messages = [*index.dictionary_messages(group, previous), index.batches[group]]
            stream += [(message.offset, message.size) for message in messages]
        source: Any = _Spliced(fetch, stream)
        if source.size <= _COPIED_BYTES and not any(map(self.is_mapped, groups)):
            source = source.read()  # pyarrow then makes no calls into Python
        reader = pa.ipc.open_stream(source, options=options)
        return (_next_batch(reader) for _ in groups)

    def cuts(self, column: Path, group: int) -> list[int] | None:
        """A mapped batch can be read from any row. Any other is loaded whole."""
        return None if self.is_mapped(group) else []

    def bounds(self, column: Path, group: int) -> pa.Array | None:
        """The format keeps no statistics."""
        return None

    def column_bytes(self, column: Path, group: int) -> int:
        """An estimate: the column's size if its type tells, else its share of the batch."""
        batch = self._index.batches[group]
        widths, fixed_total, open_total = self._widths
        width, is_fixed = widths[column[0]]
        if is_fixed:
            return width * batch.rows
        size = batch.size * (_GUESSED_COMPRESSION if batch.is_compressed else 1)
        return max(size - fixed_total * batch.rows, 8 * batch.rows) * width // open_total

    @cached_property
    def _widths(self) -> tuple[dict[str, tuple[int, bool]], int, int]:
        """Each column's bytes a row and whether that is exact; the exact sum; the guessed sum."""
        widths = {f.name: (estimated_bytes(f.type), has_fixed_size(f.type)) for f in self.schema}
        fixed = sum(width for width, is_fixed in widths.values() if is_fixed)
        return widths, fixed, max(1, sum(width for width, _ in widths.values()) - fixed)

    def reader_bytes(self, column: Path, group: int) -> int:
        """A batch that is not mapped is held whole."""
        if self.is_mapped(group):
            return 0
        fetched = self._index.batches[group].size if self.file.is_remote else 0
        return self.column_bytes(column, group) + fetched

    def is_mapped(self, group: int) -> bool:
        """Whether a batch's arrays view the file."""
        return not (self.file.is_remote or self._index.batches[group].is_compressed)


def _next_batch(reader: Any) -> pa.RecordBatch:
    try:
        return reader.read_next_batch()
    except StopIteration:
        raise Damaged("it ends before a batch that it declares") from None


class _Spliced(io.RawIOBase):
    """A file made of pieces: bytes, or the (offset, size) of a range to fetch, which is not copied.

    It shows pyarrow only the batches wanted, under a schema whose extension types are hidden.
    """

    def __init__(self, fetch: Fetch, pieces: Sequence[Any]) -> None:
        self._fetch, self._pieces, self._position = fetch, pieces, 0
        self._starts = [0, *accumulate(len(p) if isinstance(p, bytes) else p[1] for p in pieces)]
        self.size = self._starts[-1]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def read(self, size: int = -1) -> Any:
        stop = self.size if size < 0 else min(self._position + size, self.size)
        parts = []
        while self._position < stop:
            number = bisect_right(self._starts, self._position) - 1
            piece, skipped = self._pieces[number], self._position - self._starts[number]
            count = min(stop, self._starts[number + 1]) - self._position
            is_given = isinstance(piece, bytes)
            parts.append(
                piece[skipped : skipped + count]
                if is_given
                else self._fetch(count, piece[0] + skipped)
            )
            self._position += count
        return parts[0] if len(parts) == 1 else b"".join(parts)
