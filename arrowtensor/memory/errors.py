"""The errors that the library raises. Each is also the builtin that NumPy users would catch."""

__all__ = [
    "ArgumentError",
    "ArrowTensorError",
    "AxisError",
    "BoundsError",
    "ClosedError",
    "ClusterError",
    "ColumnError",
    "DTypeError",
    "ExistsError",
    "ExtraError",
    "FileError",
    "LazyError",
    "MemoryLimitError",
    "NullError",
    "RangeError",
    "ShapeError",
    "ZeroWeightError",
]


class ArrowTensorError(Exception):
    """The base of every error that arrowtensor raises on purpose."""


class ShapeError(ArrowTensorError, ValueError):
    """Shapes or lengths do not fit together."""


class NullError(ArrowTensorError, ValueError):
    """A computation met a null."""


class ClosedError(ArrowTensorError, ValueError):
    """The data of a closed tensor was used."""


class ArgumentError(ArrowTensorError, ValueError):
    """An argument has a value that the function cannot use."""


class DTypeError(ArrowTensorError, TypeError):
    """A value has a dtype, or a type, that the function does not take."""


class LazyError(ArrowTensorError, TypeError):
    """Something needs values or a length that a lazy tensor does not have yet."""


class FileError(ArrowTensorError, OSError):
    """A file is missing, damaged, in another format, or cannot be written."""


class ExistsError(FileError, FileExistsError):
    """A write would replace data, and its mode forbids that."""


class MemoryLimitError(ArrowTensorError, MemoryError):
    """A step needs more memory than `memory_limit` allows."""


class ClusterError(ArrowTensorError, RuntimeError):
    """A cluster cannot run a pass: it is closed, or its workers cannot load what it needs."""


class ExtraError(ArrowTensorError, ImportError):
    """An option needs a package that is not installed."""


class BoundsError(ArrowTensorError, IndexError):
    """An index is out of range or malformed."""


class AxisError(BoundsError, ValueError):
    """An axis is out of range or repeated. Like NumPy's, it is also a ValueError."""


class RangeError(ArrowTensorError, OverflowError, ValueError):
    """A number does not fit the dtype that must hold it."""


class ZeroWeightError(ArgumentError, ZeroDivisionError):
    """The weights of an average sum to zero."""


class ColumnError(ArrowTensorError, KeyError):
    """A table has no column of that name."""

    # KeyError would print the message in quotes.
    __str__ = Exception.__str__
