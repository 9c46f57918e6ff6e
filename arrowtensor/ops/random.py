"""Random values that depend on a seed and on their position alone."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..graph.op import Op
from ..graph.shapes import Spec, as_int
from ..memory.buffers import Array, allocate
from ..memory.errors import ArgumentError
from .elementwise import declare

# Each run of this many elements has its own stream. Changing it changes every seed's values.
_RUN = 1 << 14
_DOUBLE_ROUNDS = 3
_ODD = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)


def as_seed(function: str, seed: Any) -> int:
    """A seed argument. None is a new seed, fixed now so that every pass sees the same values."""
    seed = as_int(function, "seed", np.random.SeedSequence().entropy if seed is None else seed)
    if seed < 0:
        raise ArgumentError(f"{function}: got seed={seed}, needs an integer from 0 up")
    return seed


def draw(
    start: int,
    stop: int,
    row: tuple[int, ...],
    dtype: Any,
    seed: int,
    method: str,
    *args: Any,
    out: Array | None = None,
) -> Array:
    """Those rows of the values of a method of NumPy's `Generator`."""
    out = allocate((stop - start, *row), dtype) if out is None else out
    values, first = out.reshape(-1), start * math.prod(row)
    bits = np.random.PCG64DXSM(seed)
    origin, sample = bits.state, getattr(np.random.Generator(bits), method)
    typed = {"dtype": dtype} if method in ("integers", "random", "standard_normal") else {}
    done = 0
    while done < len(values):
        run, skipped = divmod(first + done, _RUN)
        count = min(_RUN - skipped, len(values) - done)
        bits.state = origin
        bits.advance(run * int(_ODD[0]) << 32)
        values[done : done + count] = sample(*args, size=skipped + count, **typed)[skipped:]
        done += count
    return out


def _keys(seed: int, count: int) -> Array:
    return np.random.SeedSequence(seed).generate_state(count, np.uint64)


def _scrambled(numbers: Array, key: Any) -> Array:
    """SplitMix64's output at those places of the stream that starts at `key`."""
    bits = numbers * _ODD[0]
    bits += key
    for shift, factor in ((30, _ODD[1]), (27, _ODD[2])):
        bits ^= bits >> shift
        bits *= factor
    bits ^= bits >> 31
    return bits


def _uniform_at(numbers: Array, seed: int, out: Array | None = None) -> Array:
    bits = _scrambled(numbers.astype(np.uint64), _keys(seed, 1)[0])
    return np.multiply((bits >> 11).view(np.int64), 2.0**-53, out=out)


def _infer_uniform_at(numbers: Any, seed: int) -> Spec:
    return Spec(numbers.shape, np.dtype(np.float64))


# A float64 in [0, 1) for each row number.
UNIFORM_AT: Op = declare("random", _uniform_at, _infer_uniform_at)


def _mixed(numbers: Array, length: int, keys: Array) -> Array:
    """A Feistel network: a permutation of a grid of numbers just larger than `length`."""
    low_bits = length.bit_length() // 2
    height = np.uint32(-(-length >> low_bits))
    high, low = (numbers >> low_bits).astype(np.uint32), numbers.astype(np.uint32)
    low &= (1 << low_bits) - 1
    for first, second in keys.view(np.uint32).reshape(-1, 2):
        low ^= _hashed(high, first) >> (32 - low_bits)
        step = _hashed(low, second)
        high += step - step // height * height  # NumPy's `%` is several times slower
        np.minimum(high, high - height, out=high)
    return (high.astype(np.int64) << low_bits) | low


def _hashed(numbers: Array, key: Any) -> Array:
    bits = numbers + key
    bits *= 0x85EBCA6B
    bits ^= bits >> 15
    bits *= 0xC2B2AE35
    return bits


def shuffled(start: int, stop: int, length: int, seed: int) -> Array:
    """That part of a random permutation of `range(length)`, which is below 2**60."""
    if length <= _RUN:
        return np.random.default_rng(seed).permutation(length)[start:stop].copy()
    keys = _keys(seed, _DOUBLE_ROUNDS)
    numbers = _mixed(np.arange(start, stop), length, keys)
    while len(outside := np.flatnonzero(numbers >= length)):
        numbers[outside] = _mixed(numbers[outside], length, keys)
    return numbers
