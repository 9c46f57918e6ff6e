"""The tables that say which of our functions answers each of NumPy's. It exports nothing."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import numpy as np

from ..frontend.conversion import operand
from ..frontend.numpy_protocols import DIRECT, TRANSLATED
from ..frontend.tensor import Tensor
from . import (
    _numpy_spellings as spelled,
    arranging,
    creation,
    data_types,
    distributions,
    elementwise,
    fft,
    learning,
    linalg,
    linear_algebra,
    manipulation,
    nan_functions,
    products,
    quantiles,
    searching,
    sets,
    sorting,
    statistics,
    utilities,
)

# NumPy's module, ours, and the names that mean the same in both.
_SAME_NAMES: list[tuple[ModuleType, ModuleType, str]] = [
    (np, arranging, "swapaxes vstack hstack column_stack split array_split"),
    (np, creation, "full_like zeros_like ones_like tril triu"),
    (np, data_types, "astype"),
    (np, distributions, "average cov corrcoef histogram histogram_bin_edges"),
    (np, elementwise, "real imag"),
    (np, linear_algebra, "matrix_transpose tensordot"),
    (np, manipulation, "reshape moveaxis expand_dims flip broadcast_to roll tile repeat stack"),
    (np, manipulation, "unstack"),
    (np, nan_functions, "nansum nanprod nanmean nanvar nanstd nanmin nanmax nanargmin nanargmax"),
    (np, nan_functions, "nan_to_num isclose allclose array_equal"),
    (np, quantiles, "quantile percentile median nanquantile nanpercentile nanmedian"),
    (np, searching, "argmin argmax argwhere nonzero count_nonzero searchsorted"),
    (np, sets, "isin unique_all unique_counts unique_inverse unique_values"),
    (np, statistics, "sum prod mean var std min max cumulative_sum cumulative_prod"),
    (np, statistics, "all any"),
    (np, utilities, "diff"),
    (np.lib.stride_tricks, arranging, "sliding_window_view"),
    (np.linalg, linalg, "cholesky cross det diagonal eigh eigvalsh inv matrix_power"),
    (np.linalg, linalg, "matrix_rank outer qr slogdet solve svdvals trace norm vector_norm"),
    (np.linalg, linalg, "matrix_norm matmul matrix_transpose tensordot vecdot"),
]

TRANSLATED |= {
    getattr(theirs, name): getattr(ours, name)
    for theirs, ours, names in _SAME_NAMES
    for name in names.split()
}
TRANSLATED |= {
    np.amin: statistics.min,
    np.amax: statistics.max,
    np.sort: spelled.flat_if_no_axis(sorting.sort, -1),
    np.argsort: spelled.flat_if_no_axis(sorting.argsort, -1),
    np.cumsum: spelled.cumulative(statistics.cumulative_sum, None),
    np.cumprod: spelled.cumulative(statistics.cumulative_prod, None),
    np.take: spelled.take,
    np.ptp: spelled.ptp,
    np.unique: spelled.unique,
    np.linalg.pinv: spelled.pinv,
    np.linalg.svd: spelled.svd,
    np.ravel: lambda a, /: a.ravel(),
    np.copy: lambda a, /: a.copy(),
    np.squeeze: lambda a, /, axis=None: a.squeeze(axis),
    np.transpose: lambda a, /, axes=None: a.transpose(axes),
    np.cross: lambda a, b, /, axis=-1: linalg.cross(a, b, axis=axis),
}
DIRECT |= {
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: spelled.size,
    np.iscomplexobj: lambda x: x.dtype.kind == "c",
    np.isrealobj: lambda x: x.dtype.kind != "c",
    np.result_type: lambda *xs: np.result_type(*(x.dtype if type(x) is Tensor else x for x in xs)),
    np.can_cast: lambda from_, to, casting="safe": np.can_cast(from_.dtype, to, casting),
    np.empty_like: lambda prototype, dtype=None: creation.empty_like(prototype, dtype=dtype),
    np.flatnonzero: lambda a: searching.nonzero(a.ravel())[0],
    np.fliplr: lambda m: manipulation.flip(m, axis=1),
    np.flipud: lambda m: manipulation.flip(m, axis=0),
    np.isposinf: lambda x: x == np.inf,
    np.isneginf: lambda x: x == -np.inf,
    np.divmod: lambda a, b: (np.floor_divide(a, b), np.remainder(a, b)),
    np.vdot: lambda a, b, /: linear_algebra.vecdot(operand(a).ravel(), operand(b).ravel()),
    np.atleast_1d: spelled.at_least(1),
    np.atleast_2d: spelled.at_least(2),
    np.around: spelled.round_to,
    np.round: spelled.round_to,
    np.broadcast_arrays: manipulation.broadcast_arrays,
    np.meshgrid: creation.meshgrid,
    np.linalg.eig: spelled.eigen(linalg.eig),
    np.linalg.eigvals: spelled.eigen(linalg.eigvals),
    np.bincount: distributions.bincount,
    np.diag: arranging.diag,
    np.pad: arranging.pad,
    np.dot: products.dot,
    np.einsum: products.einsum,
    np.matmul: linear_algebra.matmul,
    np.vecdot: linear_algebra.vecdot,
}
_SPELLED = "where concatenate append clip take_along_axis diagonal trace outer inner"
DIRECT |= {getattr(np, name): getattr(spelled, name) for name in _SPELLED.split()}

_REDUCTIONS: dict[Any, Any] = {
    np.add: statistics.sum,
    np.multiply: statistics.prod,
    np.minimum: statistics.min,
    np.maximum: statistics.max,
    np.fmin: nan_functions.nanmin,
    np.fmax: nan_functions.nanmax,
    np.logical_and: statistics.all,
    np.logical_or: statistics.any,
    np.logaddexp: learning.logsumexp,
}
DIRECT |= {
    (ufunc, "reduce"): spelled.ufunc_reduce(function, ufunc in (np.add, np.multiply))
    for ufunc, function in _REDUCTIONS.items()
}
DIRECT[np.add, "accumulate"] = spelled.cumulative(statistics.cumulative_sum, 0)
DIRECT[np.multiply, "accumulate"] = spelled.cumulative(statistics.cumulative_prod, 0)

_TRANSFORMS = "fft ifft rfft irfft hfft ihfft fftn ifftn rfftn irfftn fftshift ifftshift"
TRANSLATED |= {getattr(np.fft, name): getattr(fft, name) for name in _TRANSFORMS.split()}
TRANSLATED |= {
    getattr(np.fft, f"{name}2"): spelled.over_two_axes(getattr(fft, f"{name}n"))
    for name in ("fft", "ifft", "rfft", "irfft")
}
