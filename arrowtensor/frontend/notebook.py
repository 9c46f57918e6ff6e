"""How tensors and tables show in a notebook. Nothing here computes, and users' text is escaped."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Mapping
from html import escape

import pyarrow as pa

from ..memory import objects
from ..memory.buffers import format_bytes
from ..memory.columns import RawColumn
from ..planner.explain import NO_MATHS
from . import display
from .tensor import Tensor

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 5, 30
_PREVIEW_ROW_BYTES = 1 << 16  # a larger cell shows its size instead
_LINE_WIDTH = 110
_CELL = 'style="text-align:left"'

_short = reprlib.Repr()
_short.maxlist, _short.maxlevel, _short.maxstring, _short.maxother = 3, 2, 40, 40
_short.repr_float = lambda value, level: f"{value:.4g}"  # type: ignore[attr-defined]


def _heading(title: str, facts: Iterable[str]) -> str:
    return f'<b>{title}</b> <span style="opacity:.7">{" &middot; ".join(map(escape, facts))}</span>'


def _mode(x: Tensor) -> str:
    return "closed" if x.closed else "lazy" if x.is_lazy else "eager"


def tensor_html(x: Tensor) -> str:
    """`Tensor._repr_html_`."""
    nbytes = x.nbytes
    size = "size not known yet" if nbytes is None else format_bytes(nbytes)
    heading = _heading("Tensor", [f"shape {x.shape}", str(x.dtype), size, _mode(x)])
    if x._array is None:
        return f"<div>{heading}</div>"
    values = escape(display.values_text(x, width=_LINE_WIDTH))
    return f'<div {NO_MATHS}>{heading}<pre style="font-family:monospace">{values}</pre></div>'


def _cell(data: Tensor, row: int) -> str:
    block = data._array[row : row + 1]
    if block.nbytes > _PREVIEW_ROW_BYTES:
        return f"({format_bytes(block.nbytes)})"
    try:
        is_raw = isinstance(block, RawColumn)
        (value,) = block.to_arrow().to_pylist() if is_raw else objects.to_python(block, data.dtype)
    except (pa.ArrowException, ValueError, OverflowError):
        return "..."  # such as a time that Python cannot hold
    return str(value) if hasattr(value, "isoformat") else _short.repr(value)


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag} {_CELL}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def table_html(columns: Mapping[str, Tensor], rows: int | None) -> str:
    """`Table._repr_html_`."""
    is_lazy = any(data.is_lazy for data in columns.values())
    facts = [
        "rows not known yet" if rows is None else f"{rows:,} rows",
        f"{len(columns):,} columns",
    ]
    if not is_lazy:
        facts.append(format_bytes(sum(data._array.nbytes for data in columns.values())))
    shown = dict(list(columns.items())[:_PREVIEW_COLUMNS])
    types = map(display.column_type, shown.values())
    preview = range(0 if is_lazy else min(rows or 0, _PREVIEW_ROWS))
    body = "".join(_row("td", (_cell(x, row) for x in shown.values())) for row in preview)
    heading = _heading("Table", [*facts, "lazy" if is_lazy else "eager"])
    head = _row("th", shown) + _row("td", types)
    table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f"<div {NO_MATHS}>{heading}{table}</div>"
