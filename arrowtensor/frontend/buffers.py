"""Tensors from and into raw memory: `frombuffer`, `buffer`, `write_to` and `copy_to`."""

from __future__ import annotations

import functools
import io
import math
import traceback
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pyarrow as pa

from ..graph import shapes
from ..memory import blocks, dtypes, objects, ownership, portable
from ..memory.buffers import Array
from ..memory.errors import ArgumentError, DTypeError, FileError, ShapeError
from ..runtime import run
from . import conversion, dispatch, writes
from .tensor import Tensor

_BYTE_FORMATS = ("B", "b", "c")
P = ParamSpec("P")
R = TypeVar("R")


def _lets_go_on_error(function: Callable[P, R]) -> Callable[P, R]:
    """A traceback would keep views of the buffer, and `with mmap` could then not close it."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            traceback.clear_frames(error.__traceback__)
            raise

    return wrapper


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def _typed(function: str, buffer: Any, dtype: dtypes.DType) -> Array:
    """A buffer as an ndarray, once it is known to hold plain bytes or values of `dtype`."""
    if not isinstance(buffer, np.ndarray):
        try:
            view = memoryview(buffer)
            array = np.asarray(view)
        except (TypeError, ValueError) as error:
            raise DTypeError(
                f"{function}: got {type(buffer).__name__}, needs a buffer such as a bytearray, "
                f"an mmap, an ndarray or a pyarrow.Buffer ({error})"
            ) from None
        buffer = array
        if view.format.lstrip("@=<") in _BYTE_FORMATS:
            return buffer
    needed = np.dtype(np.uint8) if dtype.kind in dtypes.TEXT else dtypes.storage_dtype(dtype)
    if buffer.dtype != needed:
        raise DTypeError(
            f"{function}: the buffer holds {buffer.dtype}, but the tensor is {dtype}; "
            "pass a buffer of that dtype, or of plain bytes"
        )
    return np.asarray(buffer)


def _bytes_from(function: str, array: Array, offset: int) -> Array:
    if not array.flags.c_contiguous:
        raise ArgumentError(f"{function}: the buffer is not contiguous and row-major; use a copy")
    if not 0 <= shapes.as_int(function, "offset", offset) <= array.nbytes:
        raise ShapeError(f"{function}: offset {offset} is outside the {array.nbytes:,}-byte buffer")
    return _bytes_of(array)[offset:]


def _unwrap(buffer: Any) -> Any:
    """`multiprocessing`'s shared memory keeps its buffer in an attribute."""
    return buffer.buf if isinstance(getattr(buffer, "buf", None), memoryview) else buffer


@_lets_go_on_error
def frombuffer(buffer: Any, dtype: Any, shape: Any, offset: int, copy: bool | None) -> Tensor:
    """`at.frombuffer`."""
    dtype = dtypes.as_dtype(dtype)
    shape = shapes.as_shape("frombuffer", shape, dtype.itemsize)
    array = _typed("frombuffer", _unwrap(buffer), dtype)
    if copy is not False and not array.flags.c_contiguous:
        array, copy = blocks.copy(array), None
    data = _bytes_from("frombuffer", array, offset)
    if dtype.kind in dtypes.TEXT:
        if copy is False:
            raise ArgumentError("frombuffer: strings need a copy into Arrow's layout")
        return dispatch.from_block(portable.decode(data, dtype, shape), dtype)
    needed = math.prod(shape) * dtype.itemsize
    if len(data) != needed:
        raise ShapeError(
            f"frombuffer: got {len(data):,} bytes from offset {offset}, but {dtype} of shape "
            f"{shape} takes exactly {needed:,}; slice the buffer or change the shape"
        )
    values = data.view(dtypes.storage_dtype(dtype)).reshape(shape)
    return (
        dispatch.from_block(blocks.copy(values), dtype) if copy else conversion.lend(values, dtype)
    )


def as_bytes(array: Array) -> Array:
    """An array's bytes, row-major."""
    return _bytes_of(array if array.flags.c_contiguous else blocks.copy(array))


def as_buffer(x: Tensor) -> pa.Buffer:
    """`x.buffer`."""
    x = x.collect()
    if x._dtype.kind not in dtypes.TEXT:
        return pa.py_buffer(as_bytes(ownership.exported(x)))
    buffer = pa.allocate_buffer(x.nbytes)
    _write_pieces(portable.pieces(x._array), np.frombuffer(buffer, np.uint8))
    return buffer


@_lets_go_on_error
def write_to(x: Tensor, dst: Any, offset: int) -> int:
    """`x.write_to`."""
    x._check_open()
    # An mmap has both `write` and a buffer, and only the buffer has no position to disturb.
    if hasattr(dst, "write") and not hasattr(dst, "__getitem__"):
        return _write_to_file(x, dst, offset)
    if type(dst) is Tensor:
        dst = _writable_array("write_to", dst)
    array = _typed("write_to", _unwrap(dst), x._dtype)
    if not array.flags.writeable:
        raise ArgumentError("write_to: the destination is read-only; pass a writable buffer")
    is_text = x._dtype.kind in dtypes.TEXT
    if offset == 0 and not is_text and array.shape == x.shape and array.dtype == x._dtype:
        _fill(x, array)  # whatever its strides
        return array.nbytes
    room = _bytes_from("write_to", array, offset)
    x = x.collect() if is_text else x  # the offsets come first, and need every length
    nbytes = x.nbytes
    if nbytes is not None:
        _check_room(nbytes, room)
    if nbytes is None or is_text:
        with closing(_pieces(x, avoiding=room)) as pieces:
            return _write_pieces(pieces, room)
    _fill(x, room[:nbytes].view(dtypes.storage_dtype(x._dtype)).reshape(x.shape))
    return nbytes


def _check_room(nbytes: int, room: Array) -> None:
    if nbytes > len(room):
        raise ShapeError(
            f"write_to: the tensor takes at least {nbytes:,} bytes, but the destination has "
            f"{len(room):,} from the offset on; pass a larger one"
        )


def _pieces(x: Tensor, avoiding: Array | None = None) -> Generator[Array, None, None]:
    """A tensor's bytes, a few at a time."""
    if x._dtype.kind in dtypes.TEXT:
        yield from portable.pieces(x._values())
    elif x._array is not None and x._array.flags.c_contiguous:
        yield _bytes_of(x._array)
    else:
        with closing(run.stream(dispatch.passing_node(x), avoiding=avoiding)) as stream:
            yield from map(as_bytes, stream)


def _write_pieces(pieces: Iterable[Array], room: Array) -> int:
    count = 0
    for data in pieces:
        _check_room(count + len(data), room)
        room[count : count + len(data)] = data
        count += len(data)
    return count


def _write_to_file(x: Tensor, file: Any, offset: int) -> int:
    if isinstance(file, io.TextIOBase):
        raise DTypeError("write_to: the file is open in text mode; open it with 'wb'")
    if hasattr(file, "writable") and not file.writable():
        raise ArgumentError("write_to: the file is read-only; open it with 'wb' or 'r+b'")
    if shapes.as_int("write_to", "offset", offset) < 0:
        raise ShapeError(f"write_to: offset {offset} is negative")
    if offset:
        file.seek(file.tell() + offset)
    with closing(_pieces(x)) as pieces:
        return sum(_write_all(file, data) for data in pieces)


def _write_all(file: Any, data: Array) -> int:
    done = 0
    while done < len(data):  # an unbuffered file may take only some
        written = file.write(data[done:].data)
        if written == 0 or (written is None and isinstance(file, io.RawIOBase)):
            raise FileError("write_to: the file takes no more bytes now; pass a blocking one")
        done = len(data) if written is None else done + written
    return done


def _writable_array(function: str, dst: Tensor) -> Array:
    dst._check_open()
    if dst._node is not None or dst._dtype.kind in dtypes.TEXT:
        raise DTypeError(f"{function}: a lazy or string tensor has no bytes to write into")
    writes.prepare(dst)
    return dst._array


def _fill(x: Tensor, target: Array) -> None:
    if x._node is None:
        blocks.copy_into(target, x._array)
    else:
        run.fill(x._node, target)


@_lets_go_on_error
def copy_to(x: Tensor, dst: Any) -> Any:
    """`x.copy_to`."""
    x._check_open()
    if not isinstance(dst, Tensor | np.ndarray | list):
        raise DTypeError(f"copy_to: got {type(dst).__name__}, needs an ndarray, Tensor or list")
    if isinstance(dst, list):
        _fill_lists(x.collect(), dst)
        return dst
    is_text = x._dtype.kind in dtypes.TEXT
    needed = (
        x._dtype if type(dst) is Tensor else object if is_text else dtypes.storage_dtype(x._dtype)
    )
    is_numpy_text = x._dtype == dtypes.string and dst.dtype.kind == "T"
    if dst.dtype != needed and not is_numpy_text:
        raise DTypeError(f"copy_to: the destination is {dst.dtype}, needs {needed}; it never casts")
    if None in x.shape and shapes.matches(x._shape, dst.shape):
        x = x.collect()
    if not shapes.matches(x._shape, dst.shape):
        raise ShapeError(f"copy_to: the destination has shape {dst.shape}, needs {x.shape}")
    if isinstance(dst, np.ndarray) and not dst.flags.writeable:
        raise ArgumentError("copy_to: the destination is read-only; pass a writable array")
    if isinstance(dst, Tensor) and (is_text or dst.is_lazy):
        dst[...] = x
    elif is_text:
        dst[...] = x.to_numpy()
    else:
        _fill(x, _writable_array("copy_to", dst) if isinstance(dst, Tensor) else dst)
    return dst


def _fill_lists(x: Tensor, dst: list[Any]) -> None:
    level: list[Any] = [dst]
    for length in x.shape:
        rows = level
        if not all(isinstance(row, list) and len(row) == length for row in rows):
            raise ShapeError(f"copy_to: the nested lists do not have the shape {x.shape}")
        level = [item for row in rows for item in row]
    if not x.ndim or any(isinstance(item, objects.SEQUENCES) for item in level):
        raise ShapeError(f"copy_to: the nested lists are deeper than the shape {x.shape}")
    if x.size and len(set(map(id, rows))) < len(rows):
        raise ArgumentError("copy_to: the same list stands for several rows; build each row anew")
    for row, values in zip(rows, x.reshape(len(rows), x.shape[-1]).tolist(), strict=True):
        row[:] = values
