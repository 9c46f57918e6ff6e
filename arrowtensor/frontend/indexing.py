"""`x[key]`: NumPy's indexing, as ops that stream where the key allows."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ..graph import scope, shapes
from ..memory import dtypes
from ..memory.errors import ArgumentError, BoundsError, ShapeError
from ..ops.indexing import ALL, ARRAY, FITTED_MASK, INDEX, INDEX_BY_ARRAYS, Key, check_mask
from ..ops.rows import FILTER_ROWS, ONE_ROW, SLICE_ROWS, TAKE_ROWS, check_indices
from . import conversion, dispatch, shortcuts, structure, writes
from .tensor import Tensor

_BASIC = {int, slice, type(None), type(Ellipsis)}
_is_recording = scope.recording.get


def basic_key(key: Any) -> Key | None:
    """A key that has no arrays, in the form for which NumPy gives a view and never a scalar."""
    if type(key) is int or type(key) is slice:
        return key, ...
    entries = key if type(key) is tuple else (key,)
    for entry in entries:
        if type(entry) not in _BASIC:
            return None
    return entries if ... in entries else (*entries, ...)


def _has_ellipsis(key: Any) -> bool:
    return key is ... or (type(key) is tuple and type(...) in map(type, key))


def get(x: Tensor, key: Any) -> Tensor:
    """`x[key]`. A single element is a copy, as NumPy's scalars are, unless the key has `...`."""
    basic = basic_key(key)
    if basic and x._array is not None and not _is_recording():
        try:
            block = x._array[basic]
        except (IndexError, TypeError, ValueError):
            pass  # the long way words the error
        else:
            if block.ndim or _has_ellipsis(key):
                return dispatch.view_of(x, block)
            return dispatch.from_block(block.copy(), x._dtype)
    elif (picked := shortcuts.pick(x, key)) is not None:
        return picked
    x._check_open()
    parsed = parse(x, key if type(key) is tuple else (key,))
    result = _get(x, parsed)
    if not result.ndim and not _has_ellipsis(key):
        return result.copy()
    if result._node is not None and not any(type(entry) is Tensor for entry in parsed):
        writes.mark_view(result, x, key)
    return result


def parse(x: Tensor, entries: tuple[Any, ...]) -> list[Any]:
    """A key as ints, slices, Nones and index Tensors that together cover every axis."""
    parsed = [parse_entry(entry) for entry in entries]
    ellipses = [place for place, entry in enumerate(parsed) if entry is Ellipsis]
    spare = x.ndim - sum(map(_axes_covered, parsed))
    if spare < 0 or len(ellipses) > 1:
        raise BoundsError(
            f"index: shape {x.shape} takes at most {x.ndim} indices and one '...', "
            f"got {x.ndim - spare} and {len(ellipses)}"
        )
    rank = x.ndim + sum((entry is None) - (type(entry) is int) for entry in parsed)
    if rank > shapes.MAX_RANK:
        raise ShapeError(f"index: the result has {rank} axes; the limit is {shapes.MAX_RANK}")
    place = ellipses[0] if ellipses else len(parsed)
    if spare or place in (0, len(parsed) - 1):  # elsewhere it keeps index arrays apart
        parsed[place : place + 1] = [ALL] * spare
    axis = 0
    checked: list[Any] = []
    for entry in parsed:
        covered = x._shape[axis : axis + _axes_covered(entry)]
        checked += _checked_mask(entry, covered) if is_mask(entry) else [entry]
        axis += len(covered)
    return checked


def _checked_mask(mask: Tensor, covered: shapes.Shape) -> list[Tensor]:
    """The entries for a mask. The standard lets a length of 0 fit any axis, and pick nothing."""
    pairs = zip(mask._shape, covered, strict=True)
    check_mask(mask._shape, tuple(given and needed for given, needed in pairs))
    is_short = 0 in mask._shape and mask._shape != covered
    return list(structure.nonzero(mask)) if is_short else [mask]


def is_mask(entry: Any) -> bool:
    """Whether a parsed entry is a boolean tensor."""
    return type(entry) is Tensor and entry._dtype.kind == "b"


def _axes_covered(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return entry.ndim if is_mask(entry) else 1


def parse_entry(entry: Any) -> Any:
    """One entry of a key, checked."""
    if entry is None or entry is Ellipsis or type(entry) is int:
        return entry
    if type(entry) is slice:
        parts = (entry.start, entry.stop, entry.step)
        start, stop, step = (
            part if part is None else shapes.as_int("index", "a slice's bound", part)
            for part in parts
        )
        if step == 0:
            raise ArgumentError("index: a slice's step cannot be zero")
        return slice(start, stop, None if step == 1 else step)
    if isinstance(entry, np.integer):
        return operator.index(entry)
    if isinstance(entry, list | tuple) and not entry:
        entry = np.zeros(0, np.int64)
    tensor = conversion.operand(entry) if conversion.is_operand(entry) else None
    if tensor is None or tensor._dtype.kind not in dtypes.BOOL + dtypes.INTEGER:
        got = type(entry).__name__ if tensor is None else tensor._dtype
        raise BoundsError(f"index: got {got}, needs ints, slices, None, '...' or a boolean mask")
    return tensor


def _get(x: Tensor, entries: list[Any]) -> Tensor:
    arrays = [entry for entry in entries if type(entry) is Tensor]
    first, rest = entries[0] if entries else None, [e for e in entries[1:] if e is not Ellipsis]
    if len(arrays) == 1 and first is arrays[0]:
        if not is_mask(first):
            x, kept = dispatch.apply(TAKE_ROWS, x, first), first.ndim
        else:
            x, kept = _filter_rows(x, first), 1
        return _index_rows(x, (ALL,) * kept, rest)
    if type(first) is slice and first != ALL:
        x, entries = dispatch.apply(SLICE_ROWS, x, rows=first), [ALL, *entries[1:]]
    elif type(first) is int and not arrays:
        check_indices(first, x._shape[0])
        row = dispatch.apply(SLICE_ROWS, x, rows=slice(first, first + 1 or None))
        if row.shape[0] is None:
            row = dispatch.apply(ONE_ROW, row, index=first)
        return dispatch.apply(INDEX, row, key=(0, *rest))
    x, key, arrays = with_index_arrays(x, entries)
    return dispatch.apply(INDEX_BY_ARRAYS if arrays else INDEX, x, *arrays, key=key)


def _index_rows(x: Tensor, leading: Key, rest: list[Any]) -> Tensor:
    """The rest of a key, on rows that an array chose. Those are a copy, so this is no view."""
    if all(entry == ALL for entry in rest):
        return x
    return dispatch.apply(INDEX, x, key=(*leading, *rest))


def _filter_rows(x: Tensor, mask: Tensor) -> Tensor:
    if mask.ndim != 1:
        if mask.ndim and None in x.shape[1 : mask.ndim] + mask.shape[1:]:
            mask = fitted_mask(x, mask, 0)
        x, mask = structure.flatten(x, mask.ndim), structure.flatten(mask)
    return dispatch.apply(FILTER_ROWS, x, mask)


def fitted_mask(x: Tensor, mask: Tensor, axis: int) -> Tensor:
    """A mask for the axes of `x` from `axis` on, with a later check of lengths not yet known."""
    if mask._shape == x._shape[axis : axis + mask.ndim]:
        return mask
    return dispatch.apply(FITTED_MASK, mask, x, axis=axis)


def with_index_arrays(x: Tensor, entries: list[Any]) -> tuple[Tensor, Key, list[Tensor]]:
    """A parsed key as the indexing ops take it, each mask turned into its coordinates."""
    key: list[Any] = []
    arrays: list[Tensor] = []
    for entry in entries:
        if type(entry) is not Tensor:
            key.append(entry)
            continue
        axis = sum(map(_axes_covered, key))
        if is_mask(entry) and not entry.ndim:
            x, entry = x[(ALL,) * axis + (None,)], entry[None]  # it indexes a new axis
        if is_mask(entry):
            entry = fitted_mask(x, entry, axis)
        added = structure.nonzero(entry) if is_mask(entry) else (entry,)
        key += [ARRAY] * len(added)
        arrays += added
    return x, tuple(key), arrays
