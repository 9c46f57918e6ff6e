"""A file's schema: its columns, and the leaves that store them. Files that are alike share one."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...memory.columns.arrays import contains
from ...memory.columns.withheld import reveal
from ..stored import Damaged
from . import thrift
from .thrift import member

Path = tuple[str, ...]

MAX_SCHEMA_DEPTH = 96  # a list takes two levels
BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED_BYTES = range(8)
_WIDTHS = {BOOLEAN: 1, INT32: 4, INT64: 8, INT96: 12, FLOAT: 4, DOUBLE: 8}
_REQUIRED, _REPEATED = 0, 2


class Node(NamedTuple):
    """A leaf of the Parquet schema."""

    element: thrift.Struct
    path: tuple[bytes, ...]
    max_definition: int
    item_levels: tuple[int, ...]  # for each list, the definition level at which it has an item


class Tree:
    """The Parquet schema at the start of a footer. pyarrow's walk recurses, so ours is first."""

    def __init__(self, footer: bytes) -> None:
        elements, edges = thrift.read_items(footer, 2)
        if not elements:
            raise Damaged("it has no schema")
        self.encoded = footer[: edges[-1]]
        self.nodes: list[Node] = []
        # For each top-level field, and then for their end: the first element, its byte and leaf.
        self.tops: list[tuple[int, int, int]] = []
        # For each open group: the children still to come, its definition level, lists and path.
        groups: list[list[Any]] = [[member(elements[0], 5, int, 0), 0, (), ()]]
        for number, element in enumerate(elements[1:], 1):
            while groups and not groups[-1][0]:
                groups.pop()
            if not groups:
                raise Damaged("its schema has fields outside the root")
            if len(groups) == 1:
                self.tops.append((number, edges[number], len(self.nodes)))
            groups[-1][0] -= 1
            _, level, item_levels, path = groups[-1]
            path = (*path, member(element, 4, bytes))
            path[-1].decode()  # pyarrow takes any bytes, and fails when the name is asked for
            repetition = member(element, 3, int, _REQUIRED)
            if repetition > _REPEATED:
                raise Damaged("a field is neither required, optional nor repeated")
            level += repetition != _REQUIRED
            if repetition == _REPEATED:
                item_levels = (*item_levels, level)
            children = member(element, 5, int, 0)
            if children > len(elements):
                raise Damaged("a group claims more fields than the schema has")
            if children or 1 not in element:
                groups.append([children, level, item_levels, path])
            else:
                self.nodes.append(Node(element, path, level, item_levels))
            if len(groups) > MAX_SCHEMA_DEPTH:
                raise Damaged(
                    f"its schema nests deeper than the limit of {MAX_SCHEMA_DEPTH} levels"
                )
        if any(group[0] for group in groups):
            raise Damaged("its schema is cut short")
        self.tops.append((len(elements), edges[-1], len(self.nodes)))


class Leaf:
    """A leaf, as a part of a column of this Arrow type."""

    def __init__(self, node: Node, number: int, type_: pa.DataType) -> None:
        self.number = number
        self.is_checked = False  # against one of its chunks
        self.element, self.path, self.max_definition, self.item_levels = node
        self.physical: int = member(self.element, 1, int)
        # The bytes of one stored value, or 0 where they vary.
        self.width: int = _WIDTHS.get(self.physical, 0)
        if self.physical == FIXED_BYTES:
            self.width = member(self.element, 2, int)
        self.list_types: list[pa.DataType] = []
        while isinstance(type_, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
            self.list_types.append(type_)
            type_ = type_.value_type
        self.value_type = type_
        self.depth = len(self.item_levels)
        self.lengths = [getattr(level, "list_size", None) for level in self.list_types]
        self.is_fixed = None not in self.lengths
        self.known_entries = math.prod(filter(None, self.lengths))  # in a row, by the type alone
        self.dtypes = _number_dtypes(type_, self.physical, self.width)
        # The schema element under which pyarrow decodes its values: numbers, just as stored.
        self.value_element = {1: self.physical, 2: self.width} if self.dtypes else self.element
        # Whether the column is lists around one plain type.
        self.is_simple = (
            len(self.list_types) == self.depth
            and 0 not in self.lengths
            and not pa.types.is_nested(type_)
        )


@dataclass(frozen=True, eq=False)
class Column:
    """A top-level field, or one inside structs. `top` numbers the field that holds it."""

    schema: Schema
    path: Path
    type: pa.DataType
    top: int
    numbers: range

    @cached_property
    def leaves(self) -> list[Leaf]:
        """The leaves that store it."""
        return [Leaf(self.schema.tree.nodes[number], number, self.type) for number in self.numbers]

    @property
    def members(self) -> list[Column]:
        """The members of a struct, if their names tell them apart."""
        names = self.type.names if isinstance(self.type, pa.StructType) else []
        distinct = names if len(set(names)) == len(names) else []
        return [self.schema.columns[*self.path, name] for name in distinct]

    def with_only(self, field: pa.Field, member: Column) -> Column:
        """This struct, with just one of its members."""
        return Column(self.schema, self.path, pa.struct([field]), self.top, member.numbers)


class Schema:
    """`parsed` has the fields as pyarrow gave them, and `arrow` has their hidden tags back."""

    def __init__(self, tree: Tree, parsed: pa.Schema, hides_extensions: bool, writer: str) -> None:
        self.tree, self.parsed = tree, parsed
        self.hides_extensions, self.writer = hides_extensions, writer
        self.is_from_duckdb = writer.startswith("DuckDB")
        if any(contains(type_, _has_negative_size) for type_ in parsed.types if type_.num_fields):
            raise Damaged("its Arrow schema has a list of negative size")
        self.arrow = reveal(parsed) if hides_extensions else parsed
        self.columns: dict[Path, Column] = {}
        self.forms: dict[tuple[int, range], Any] = {}  # of excerpts, by top-level field and leaves
        leaf = 0
        for top, field in enumerate(self.arrow):
            leaf = self._add_column((), field, top, leaf)
        if leaf != len(tree.nodes) or len(self.arrow) != len(tree.tops) - 1:
            raise Damaged("its Arrow schema does not fit its Parquet schema")

    def is_made_of(self, tree: Tree, parsed: pa.Schema, hides: bool, writer: str) -> bool:
        """Whether these would make the same Schema."""
        is_same = (tree, hides, writer) == (self.tree, self.hides_extensions, self.writer)
        return is_same and parsed.equals(self.parsed, check_metadata=True)

    def _add_column(self, parent: Path, field: pa.Field, top: int, leaf: int) -> int:
        """Add a field whose leaves begin at `leaf`, and its members. Gives the next leaf."""
        path, type_ = (*parent, field.name), field.type
        numbers = range(leaf, leaf + _count_leaves(type_))
        if path not in self.columns:
            self.columns[path] = Column(self, path, type_, top, numbers)
            for child in type_ if isinstance(type_, pa.StructType) else ():
                leaf = self._add_column(path, child, top, leaf)
        return numbers.stop


def _has_negative_size(type_: pa.DataType) -> bool:
    return getattr(type_, "list_size", 0) < 0


def _count_leaves(type_: pa.DataType) -> int:
    type_ = getattr(type_, "storage_type", type_)
    if not type_.num_fields and not pa.types.is_nested(type_):
        return 1
    return sum(_count_leaves(type_.field(i).type) for i in range(type_.num_fields))


def _number_dtypes(
    type_: pa.DataType, physical: int, width: int
) -> tuple[np.dtype[Any], np.dtype[Any]] | None:
    """For numbers and bools, the dtype that pages hold and the column's own."""
    if pa.types.is_boolean(type_) and physical == BOOLEAN:
        return np.dtype(bool), np.dtype(bool)
    if pa.types.is_integer(type_) and physical in (INT32, INT64):
        kind = "i" if pa.types.is_signed_integer(type_) else "u"
        return np.dtype(f"<{kind}{width}"), np.dtype(f"{kind}{type_.byte_width}")
    if pa.types.is_floating(type_) and type_.byte_width == width:
        return np.dtype(f"<f{width}"), np.dtype(f"f{width}")
    return None
