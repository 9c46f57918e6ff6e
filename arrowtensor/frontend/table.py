"""The Table class: named columns with the same rows, eager or lazy."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable, Generator, Iterator, KeysView, Mapping, Sequence
from typing import Any

import pyarrow as pa

from ..graph import shapes
from ..graph.node import Node, make
from ..memory import columns, options
from ..memory.errors import ArgumentError, ColumnError, DTypeError, LazyError, ShapeError
from ..ops.columns import FILL_NULL, IS_NULL, PADDED
from ..ops.random import UNIFORM_AT, as_seed
from ..ops.rows import ALIGNED, FILTER_ROWS, SLICE_ROWS, TAKE_ROWS
from ..planner.explain import explain
from ..runtime.profile import Profile
from . import (
    conversion,
    dispatch,
    display,
    indexing,
    structure,
    table_arrow,
    table_batches,
)
from .table_columns import Column
from .tensor import Tensor
from .tensor_list import TensorList

_SHOWN_COLUMNS = 40


class Table:
    """Named columns with the same rows. `table[name]` is a Tensor.

    `data` is a dict of tensors, arrays, Arrow columns or TensorLists, or a table or frame from any
    Arrow library. The Table is lazy if any column is.
    """

    _columns: dict[str, Column]
    _metadata: table_arrow.Metadata

    def __init__(self, data: Any) -> None:
        if isinstance(data, Table):
            self._set(data._columns, data._metadata)
        elif isinstance(data, Mapping):
            self._set(data, None)
        else:
            arrow = table_arrow.import_table(data)
            pairs = zip(arrow.schema, arrow.columns, strict=True)
            named = {field.name: Column.of_arrow(field, array) for field, array in pairs}
            if len(named) < arrow.num_columns:
                raise ArgumentError(f"Table: column names repeat in {arrow.column_names}")
            self._set(named, arrow.schema.metadata)

    def _set(self, values: Mapping[str, Any], metadata: table_arrow.Metadata) -> None:
        named = {}
        for name, value in values.items():
            if not isinstance(name, str):
                raise DTypeError(f"Table: column names must be strings, got {name!r}")
            is_list = isinstance(value, TensorList)
            named[name] = Column.of(name, value._as_column(name) if is_list else value)
        if any(column.is_lazy for column in named.values()):
            named = {n: c if c.is_lazy else c.with_data(c.data.lazy()) for n, c in named.items()}
        lengths = {name: column.length for name, column in named.items()}
        known = {n: name for name, n in reversed(lengths.items()) if isinstance(n, int)}
        if len(known) > 1:
            found = ", ".join(f'"{name}" has {length:,}' for length, name in known.items())
            raise ShapeError(f"Table: the columns must have the same number of rows, but {found}")
        self._columns, self._metadata = named, metadata
        self._rows = next(iter(known or lengths.values()), 0)

    def _with(self, values: Mapping[str, Any]) -> Table:
        table = object.__new__(Table)
        table._set(values, self._metadata)
        return table

    def _with_data(self, data: Sequence[Tensor]) -> Table:
        pairs = zip(self._columns.items(), data, strict=True)
        return self._with({name: column.with_data(new) for (name, column), new in pairs})

    def _data(self) -> list[Tensor]:
        return [column.data for column in self._columns.values()]

    def _map_rows(self, function: Callable[[Tensor], Tensor]) -> Table:
        return self._with_data([function(data) for data in self._data()])

    def _column(self, name: str) -> Column:
        """A column by its exact name, or else by a dotted path into a struct."""
        if not isinstance(name, str):
            raise DTypeError(
                f"a Table is indexed by one column's name, got {name!r}; choose columns with "
                "select, and rows with filter, take or slice"
            )
        if name in self._columns:
            return self._columns[name]
        top = name
        while "." in top:
            top = top.rpartition(".")[0]
            if top in self._columns and self._columns[top].is_raw:
                return self._columns[top].member(name[len(top) + 1 :])
        raise self._missing(name)

    def _missing(self, name: str) -> ColumnError:
        import difflib

        nearest = difflib.get_close_matches(str(name), self._columns, 1)
        hint = f'did you mean "{nearest[0]}"? ' if nearest else ""
        names = ", ".join(list(self._columns)[:20]) + (", ..." if len(self._columns) > 20 else "")
        origins = (getattr(data._dtype, "origin", None) for data in self._data())
        place = next(filter(None, origins), "this table")
        return ColumnError(f'no column "{name}" in {place}; {hint}The columns are: {names}')

    def __getitem__(self, name: str) -> Tensor:
        return self._column(name).tensor()

    def __setitem__(self, name: str, value: Any) -> None:
        table = (
            self.with_columns(**{name: value}) if isinstance(name, str) else Table({name: value})
        )
        self._set(table._columns, table._metadata)

    def keys(self) -> KeysView[str]:
        """The names of the columns."""
        return self._columns.keys()

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __len__(self) -> int:
        if self.num_rows is None:
            raise LazyError("len: the number of rows depends on the data; call collect() first")
        return self.num_rows

    @property
    def num_rows(self) -> int | None:
        """The number of rows; None if it depends on data not yet read."""
        return shapes.public((self._rows,))[0]

    @property
    def is_lazy(self) -> bool:
        """Whether the columns are handles to a plan."""
        return any(column.is_lazy for column in self._columns.values())

    @property
    def schema(self) -> pa.Schema:
        """The Arrow schema of `to_arrow()`."""
        return self._schema(for_file=False)

    def _schema(self, *, for_file: bool) -> pa.Schema:
        fields = [column.field(name, for_file=for_file) for name, column in self._columns.items()]
        return pa.schema(fields, self._metadata)

    # Columns

    def select(self, *names: str) -> Table:
        """These columns, in this order."""
        return self._with({name: self._column(name) for name in _names(names)})

    def drop(self, *names: str) -> Table:
        """All the columns but these."""
        dropped = set(_names(names))
        for name in dropped - self._columns.keys():
            raise self._missing(name)
        return self._with({n: column for n, column in self._columns.items() if n not in dropped})

    def with_columns(self, /, **tensors: Any) -> Table:
        """The table with these columns added, or replaced where the name exists."""
        table = self._with(self._columns | tensors)
        table._metadata = table_arrow.without_pandas_types(self._metadata, tensors)
        return table

    # Rows

    def filter(self, mask: Any) -> Table:
        """The rows where a 1-D boolean mask is true."""
        mask = self._row_operand(mask)
        return self._map_rows(lambda data: dispatch.apply(FILTER_ROWS, data, mask))

    def take(self, indices: Any) -> Table:
        """The rows with these numbers, in this order."""
        indices = self._row_operand(indexing.parse_entry(indices))
        if indices.ndim != 1:
            raise ShapeError(f"take: the row numbers must be 1-D, got shape {indices.shape}")
        return self._map_rows(lambda data: dispatch.apply(TAKE_ROWS, data, indices))

    def _row_operand(self, value: Any) -> Tensor:
        """Recorded once, so that all the columns get one length."""
        tensor = conversion.operand(value)
        return tensor.lazy() if dispatch.will_record(*self._data()) else tensor

    def slice(self, start: int | None = None, stop: int | None = None) -> Table:
        """Rows `start` to `stop`, counted as in a Python slice. Later writes are not shared."""
        rows = indexing.parse_entry(slice(start, stop))
        return self._map_rows(lambda data: _detached(dispatch.apply(SLICE_ROWS, data, rows=rows)))

    def head(self, n: int = 5) -> Table:
        """The first `n` rows."""
        return self.slice(0, n)

    def random(self, seed: int | None = None) -> Tensor:
        """A uniform value in [0, 1) for each row, which depends on `seed` and the row's number."""
        rows = self._data()[0] if self._columns else conversion.operand([])
        return dispatch.apply(UNIFORM_AT, structure.positions(rows), seed=as_seed("random", seed))

    # Nulls and ragged rows

    def is_null(self, name: str) -> Tensor:
        """For each row, whether it is null in this column or holds a null element."""
        return dispatch.apply(IS_NULL, self._column(name).data)

    def drop_nulls(self, *names: str) -> Table:
        """The rows with no null in these columns, or in any column."""
        masks = [self.is_null(name) for name in _names(names) or self._columns]
        return self.filter(~functools.reduce(operator.or_, masks)) if masks else self

    def fill_null(self, values: Mapping[str, Any]) -> Table:
        """The table with each named column's null rows and elements set to a scalar or a row."""
        if not isinstance(values, Mapping):
            raise DTypeError(
                f'fill_null: got {type(values).__name__}, needs a dict such as {{"name": 0}}'
            )
        filled = {}
        for name, value in values.items():
            column = self._column(name)
            if column.is_raw:
                value = _frozen(value)
                shape = column.row_shape() if _is_tensor(column) else None
                data = dispatch.apply(FILL_NULL, column.data, value=value, shape=shape)
                filled[name] = column.with_data(data)
        return self._with(self._columns | filled)

    def ragged(self, name: str) -> TensorList:
        """A column's rows, each with its own shape. A lazy column is computed."""
        data = self._column(name).data.collect()
        if not isinstance(data._dtype, columns.RawType):
            return TensorList.from_tensor(data)
        return TensorList._of_column(data._array)

    def padded(self, name: str, shape: int | Sequence[int], value: Any = 0) -> Tensor:
        """A column with each row padded with `value`, or cut, to `shape`."""
        shape = shapes.as_shape("padded", shape)
        return dispatch.apply(PADDED, self._column(name).data, shape=shape, value=value)

    # Modes

    def lazy(self) -> Table:
        """A lazy Table with the values that this one has now."""
        return self if self.is_lazy else self._map_rows(Tensor.lazy)

    def collect(self) -> Table:
        """Run the plan, and give an eager Table. An eager Table gives itself."""
        return collect([self])[0]

    def cache(self) -> Table:
        """Compute now, into memory or temporary mapped files, and give a lazy Table over that."""
        return self._with_data(dispatch.cache(self._data()))

    def batches(
        self,
        size: int,
        *,
        shuffle: bool = False,
        seed: int | None = None,
        drop_last: bool = False,
        shard: tuple[int, int] | None = None,
    ) -> Generator[Table, None, None]:
        """Eager, writable Tables of `size` rows, read ahead in bounded memory.

        Args:
            size: The rows in each batch but the last.
            shuffle: Read pieces of row groups in a random order, and mix the rows of several.
            seed: Makes the order repeatable. Give each epoch its own.
            drop_last: Leave out a last batch that is short.
            shard: `(i, n)` reads only share `i` of `n`. The shares do not depend on the seed.
        """
        return table_batches.batches(self, size, shuffle, seed, drop_last, shard)

    def explain(self) -> str:
        """The passes that `collect` would make, in words. It computes nothing."""
        return explain(nodes_of([self]), options.current())

    # Out

    def to_arrow(self) -> pa.Table:
        """The table as pyarrow's. A lazy Table is computed."""
        table = self.collect()
        arrays = [
            data._array.to_arrow() if isinstance(data._dtype, columns.RawType) else data.to_arrow()
            for data in table._data()
        ]
        return pa.Table.from_arrays(arrays, schema=table.schema)

    def to_pandas(self) -> Any:
        """The table as a pandas DataFrame. A lazy Table is computed."""
        return self.to_arrow().to_pandas()

    def __arrow_c_schema__(self) -> Any:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        if not self.is_lazy:
            return self.to_arrow().__arrow_c_stream__(requested_schema)
        schema = self.schema
        # Copied, since a block may view a tensor that is written to while the consumer holds it.
        batches = table_arrow.stream(self._aligned(), schema, for_file=False, copy=True)
        reader = pa.RecordBatchReader.from_batches(schema, batches)
        return reader.__arrow_c_stream__(requested_schema)

    def _aligned(self) -> Node:
        """One node whose blocks hold the same rows of all the columns."""
        if not self._columns:
            raise ShapeError("the table has no columns; select or add at least one")
        return make(ALIGNED, *map(dispatch.passing_node, self._data()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self._columns,), {"_metadata": self._metadata}

    def _ipython_key_completions_(self) -> list[str]:
        return list(self._columns)

    def _repr_html_(self) -> str:
        from . import notebook

        return notebook.table_html(dict(zip(self, self._data(), strict=True)), self.num_rows)

    def __repr__(self) -> str:
        rows = "an unknown number of" if self.num_rows is None else f"{self.num_rows:,}"
        lines = [f"Table({'lazy, ' if self.is_lazy else ''}{rows} rows)"]
        for name, column in list(self._columns.items())[:_SHOWN_COLUMNS]:
            lines.append(f"  {name}: {display.column_type(column.data)}")
        if len(self._columns) > _SHOWN_COLUMNS:
            lines.append(f"  and {len(self._columns) - _SHOWN_COLUMNS:,} more columns")
        return "\n".join(lines)


def _names(names: Sequence[Any]) -> Sequence[str]:
    return names[0] if len(names) == 1 and isinstance(names[0], list | tuple) else names


def _is_tensor(column: Column) -> bool:
    column.data._dtype.raise_conflict()
    try:
        columns.declared(column.data._dtype)
    except DTypeError:
        return False
    return True


def _detached(data: Tensor) -> Tensor:
    """The same memory until either side is written, which is all that Arrow's rows can offer."""
    if data.is_lazy or isinstance(data._dtype, columns.RawType):
        return data
    snapshot = dispatch.snapshot_of(data._array, data._dtype)
    return conversion.as_bare(snapshot) if data._storage and data._storage.is_bare else snapshot


def _frozen(value: Any) -> Any:
    """A fill value that the caller's later writes do not reach."""
    return copy.deepcopy(value.to_numpy() if isinstance(value, Tensor) else value)


def _tensors_of(items: Sequence[Tensor | Table]) -> list[Tensor]:
    for item in items:
        if not isinstance(item, Tensor | Table):
            raise DTypeError(
                f"collect, explain and profile need Tensors or Tables, got {type(item).__name__}; "
                "pass several as separate arguments, as in at.collect(*results)"
            )
    return [x for item in items for x in (item._data() if isinstance(item, Table) else [item])]


def nodes_of(items: Sequence[Tensor | Table]) -> list[Node]:
    """The nodes of tensors, and of the columns of tables."""
    return [dispatch.node_of(tensor) for tensor in _tensors_of(items)]


def collect(items: Sequence[Any], profile: Profile | None = None) -> list[Any]:
    """Eager twins of tensors and tables, computed as one plan."""
    results = iter(dispatch.collect(_tensors_of(items), profile))
    collected: list[Any] = []
    for item in items:
        if isinstance(item, Table):
            data = [next(results) for _ in item._columns]
            collected.append(item._with_data(data) if item.is_lazy else item)
        else:
            collected.append(next(results))
    return collected
