"""The standard's functions beyond what random programs reach: edges, errors and streaming."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arrowtensor as at

X = np.arange(60.0).reshape(20, 3) % 7 - 3


def same(result, expected):
    assert_array_equal(np.asarray(result), expected, strict=True)


@pytest.fixture
def stored(tmp_path):
    """X, as a column of four row groups."""
    pq.write_table(pa.table({"x": at.asarray(X).to_arrow()}), tmp_path / "x.pq", row_group_size=5)
    return at.scan_parquet(tmp_path / "x.pq")["x"]


def assigned(x, key, value):
    x = x.copy()
    x[key] = value
    return x


STREAMING = {
    "cumulative_sum": lambda xp, x: xp.cumulative_sum(x, axis=0, include_initial=True),
    "cumulative_prod": lambda xp, x: xp.cumulative_prod(x, axis=1),
    "sort": lambda xp, x: xp.take_along_axis(x, xp.argsort(x, stable=True), axis=1) + xp.sort(x),
    "roll": lambda xp, x: xp.flip(xp.roll(x, 1, axis=1), axis=1),
    "repeat": lambda xp, x: xp.repeat(xp.tile(x, (1, 2)), 2, axis=0),
    "diff": lambda xp, x: xp.diff(x, axis=1, prepend=0),
    "diff of rows": lambda xp, x: xp.diff(x, axis=0),
    "searchsorted": lambda xp, x: xp.searchsorted(np.arange(3.0), x),
    "tril": lambda xp, x: xp.tril(x, k=-4),
    "vecdot": lambda xp, x: xp.vecdot(x, X[0]) / xp.linalg.vector_norm(x, axis=-1),
    "tensordot": lambda xp, x: xp.tensordot(x[:, None], X[:3], axes=1),
    "outer": lambda xp, x: xp.linalg.outer(x[:, 0], X[0]),
    "ones_like": lambda xp, x: xp.ones_like(x[x[:, 0] > 0]),
    "fft": lambda xp, x: xp.fft.rfft(x),
    "svd": lambda xp, x: xp.linalg.svd(x[:, :, None] + x[:, None]).S,
    "one row": lambda xp, x: assigned(x, -3, 9),
    "some rows": lambda xp, x: assigned(x, np.s_[15:2:-4, 1:], X[:4, :2]),
}


@pytest.mark.parametrize("name", STREAMING)
def test_streams_in_one_pass(stored, name):
    with at.options(block_bytes=64):
        report = at.profile(at.sum(STREAMING[name](at, stored), axis=0))
    assert report.passes == 1
    assert_allclose(report.results[0], STREAMING[name](np, X).sum(axis=0), atol=1e-9)


def test_a_slice_of_assigned_rows_reads_only_its_row_group(stored):
    report = at.profile(assigned(stored, np.s_[::2], 9)[6:9])
    assert report.row_groups_read == 1
    same(report.results[0], assigned(X, np.s_[::2], 9)[6:9])


def test_a_slice_of_a_huge_generated_tensor_costs_only_itself():
    with at.scope(lazy=True):
        same(at.eye(10**12, 3, k=-(10**9))[10**9 : 10**9 + 3], np.eye(3))
        same(at.linspace(0, 1, 10**15)[-1:], np.ones(1))
        same(at.fft.fftfreq(1 << 50)[1 << 49], np.asarray(-0.5))
        same(at.ones_like(at.empty((10**12, 2)))[5:7], np.ones((2, 2)))


def test_views_share_memory():
    x = at.zeros((3, 3), dtype=at.complex64)
    at.flip(x)[0, 0] = 1
    at.moveaxis(at.expand_dims(x, (0, -1)), 1, 2)[0, 1, 0, 0] = 2
    at.imag(x)[1, 0] = 3
    at.linalg.diagonal(x, offset=1)[1] = 4
    assert x.tolist() == [[0, 2, 0], [3j, 0, 4], [0, 0, 1]]


def test_a_write_through_a_part_leaves_earlier_plans_alone():
    x = at.asarray([1 + 2j, 3 + 4j])
    part, plan = at.imag(x), x.lazy()
    part[0] = 9
    assert (x.tolist(), plan.tolist()) == ([1 + 9j, 3 + 4j], [1 + 2j, 3 + 4j])


@pytest.mark.parametrize("shape", [(70_000,), (300, 300), (30_000, 3), (3, 2000)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_running_sums_accumulate_in_double_precision(shape, dtype):
    x = np.random.default_rng(0).random(shape).astype(dtype)
    for axis in range(x.ndim):
        expected = np.cumsum(x, axis, np.float64).astype(dtype)
        same(at.cumulative_sum(x, axis=axis), expected)
        with at.options(block_bytes=64 if x.size < 80_000 else 256):
            same(at.cumulative_sum(at.asarray(x[:999]).lazy(), axis=axis), expected[:999])


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("count", [0, 2, 11])
def test_large_copies(axis, count):
    x = np.arange(10_000).reshape(-1, 4)
    same(at.repeat(x, count, axis=axis), np.repeat(x, count, axis))
    same(at.tile(x, (axis + 1, count)), np.tile(x, (axis + 1, count)))


def test_sorting_is_stable_in_both_directions(tensor):
    x = tensor([0.0, -0.0, 1.0, math.nan, -0.0, 1.0] * 20)
    for descending in (False, True):
        keys = [math.inf if value != value else value for value in x.tolist()]
        order = sorted(range(120), key=keys.__getitem__, reverse=descending)
        assert at.argsort(x, descending=descending).tolist() == order
        same(np.signbit(at.sort(x, descending=descending)), np.signbit(np.asarray(x))[order])


@pytest.mark.parametrize("shape", [(-1,), (-1, 3)])
def test_large_sorts_on_threads(shape):
    x = np.random.default_rng(0).random(3 << 19, np.float32).reshape(shape)
    x[::1000] = np.nan
    with at.options(threads=2):
        same(at.sort(x, axis=0), np.sort(x, axis=0))


def test_strings_and_dates(tensor):
    words = tensor(["b", "", "a\0", "a"])
    assert at.sort(words, descending=True).tolist() == ["b", "a\0", "a", ""]
    assert at.searchsorted(at.sort(words), ["a\0", "c"], side="right").tolist() == [3, 4]
    assert at.full_like(words, "z").tolist() == ["z"] * 4
    zoned = at.timestamp("s", "UTC")
    times = tensor([5, 1, 3]).astype(zoned)
    moved = at.tile(at.roll(at.repeat(at.sort(times), 2), 1), (1,))
    assert moved.dtype == zoned and moved.astype(at.int64).tolist() == [5, 1, 1, 3, 3, 5]
    days = tensor(np.array(["2024-01-01", "2024-03-01"], "M8[D]"))
    assert at.searchsorted(days, "2024-02-01").item() == 1
    assert str(at.clip(days, "2024-02-01", "2024-02-02")[1].item()) == "2024-02-02"


def test_clip_keeps_the_dtype(tensor):
    x = tensor([0, 100, 200], at.uint8)
    same(at.clip(x, -5, 1000), np.array([0, 100, 200], np.uint8))
    same(at.clip(x, tensor([-5, 150, 1000])), np.array([0, 150, 255], np.uint8))
    same(at.clip(x, 0.5, 99.5), np.array([0.5, 99.5, 99.5]))


def test_special_values_follow_the_standard(tensor):
    inf = math.inf
    quotients = np.asarray(tensor([inf, -1.0, 7.0]) // tensor([2.0, inf, 2.0]))
    assert list(map(repr, quotients.tolist())) == ["inf", "-0.0", "3.0"]
    assert (np.array([inf]) // tensor([2.0])).tolist() == [inf]
    assert at.expm1(tensor([complex(inf, 0), complex(-inf, inf)])).tolist() == [inf, -1]
    assert repr(at.tanh(tensor(complex(inf, 2))).item()) == "(1+0j)"


def test_linspace_ends_exactly_and_never_overflows():
    same(at.linspace(0.1, 0.7, 7), np.linspace(0.1, 0.7, 7))
    same(at.linspace(-5, 5, 4, dtype=at.int8), np.linspace(-5, 5, 4, dtype=np.int8))
    same(at.linspace(0, 2j, 2, endpoint=False), np.array([0, 1j]))
    same(at.linspace(-1.5e308, 1.5e308, 3), np.array([-1.5e308, 0, 1.5e308]))


@pytest.mark.parametrize("indexing", ["xy", "ij"])
def test_meshgrid(tensor, indexing):
    vectors = [np.arange(n) for n in (2, 3, 4)]
    grids = at.meshgrid(*map(tensor, vectors), indexing=indexing)
    for pair in zip(grids, np.meshgrid(*vectors, indexing=indexing), strict=True):
        same(*pair)


def test_unknown_lengths():
    x = at.asarray(X).lazy()
    kept, expected = x[x[:, 0] > 0], X[X[:, 0] > 0]
    assert at.broadcast_shapes(kept.shape, (2, 1, 1)) == (2, None, 3)
    same(at.broadcast_to(kept[:, :1], kept.shape), expected[:, [0, 0, 0]])
    same(at.diff(kept, append=1), np.diff(expected, append=1))
    same(at.cumulative_sum(x[x > 9], include_initial=True), np.zeros(1))
    assert at.repeat(x, at.ones(20, dtype=at.int8).lazy(), axis=0).shape == (None, 3)


def test_counts_written_out_in_a_lazy_scope_give_a_known_length(stored):
    with at.scope(lazy=True):
        assert at.repeat(stored, at.asarray([2, 0, 3]), axis=1).shape == (20, 5)
        assert at.repeat(stored, abs(stored[:, 0]).astype(at.int8), axis=0).shape == (None, 3)


def test_dtype_functions():
    assert at.result_type(at.ones(1, dtype=at.float32), 1.0, at.int8) == at.float32
    assert at.can_cast(at.uint8, at.int16) and not at.can_cast(at.string, at.int8)
    assert at.isdtype(at.float16, ("integral", "real floating"))
    assert not at.isdtype(at.string, "numeric")
    assert type(at.finfo(at.complex64).eps) is float and at.finfo(at.complex64).dtype == at.float32
    assert at.iinfo(at.ones(1, dtype=at.int8)).min == -128
    info = at.__array_namespace_info__()
    assert len(info.dtypes()) == 13 and [*info.dtypes(kind="bool")] == ["bool"]


def test_from_dlpack_shares_unless_told_to_copy():
    array = np.zeros(2)
    shared, copied = at.from_dlpack(array), at.from_dlpack(array, copy=True)
    array[0] = 1
    assert (shared.tolist(), copied.tolist()) == ([1, 0], [0, 0])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: at.cumulative_sum(x), ValueError, "no axis"),
        (lambda x: at.sort(x, axis=2), IndexError, "sort: axis 2"),
        (lambda x: at.expand_dims(x, (0, -4)), IndexError, "twice"),
        (lambda x: at.squeeze(x, 0), ValueError, "squeeze"),
        (lambda x: at.repeat(x, -1), ValueError, "count -1"),
        (lambda x: at.repeat(x, [1, -1, 1], axis=1), ValueError, "count -1"),
        (lambda x: at.repeat(x, [1, 2], axis=0), ValueError, "repeat"),
        (lambda x: at.tile(x, (1 << 40, 1 << 40)), ValueError, "bytes"),
        (lambda x: at.roll(x, (1, 2, 3), axis=(0, 1)), ValueError, "3 shifts"),
        (lambda x: at.broadcast_to(x, (20, 4)), ValueError, "broadcast"),
        (lambda x: at.take_along_axis(x, [[3]]), IndexError, "index 3"),
        (lambda x: at.take_along_axis(x, [0]), ValueError, "number of axes"),
        (lambda x: at.searchsorted(x, 1), ValueError, "1-D"),
        (lambda x: at.tril(x[0]), ValueError, "2 axes"),
        (lambda x: at.diff(x, n=-1), ValueError, "n=-1"),
        (lambda x: at.vecdot(x, x[:, :1]), ValueError, "vecdot"),
        (lambda x: at.tensordot(x, x, axes=1), ValueError, "tensordot"),
        (lambda x: at.finfo(at.int8), TypeError, "iinfo"),
        (lambda x: at.from_dlpack([1]), AttributeError, "__dlpack__"),
        (lambda x: assigned(x, 20, 0), IndexError, "index 20"),
    ],
)
def test_bad_arguments_raise_at_the_call(tensor, call, error, words):
    with pytest.raises(error, match=words) as caught:
        call(tensor(X))
    assert isinstance(caught.value, at.ArrowTensorError)


def test_a_python_number_is_searched_for_exactly(tensor):
    assert at.searchsorted(tensor([1 << 60, (1 << 60) + 1], at.uint64), (1 << 60) + 1).item() == 1
    assert at.searchsorted(tensor([1, 2], at.int8), 1000).item() == 2
    assert at.searchsorted(tensor([1, 2], at.int8), 1.5).item() == 1


def test_rows_of_strings_are_assigned(tensor):
    words = tensor([["a", "b"]] * 4)
    words[1::2, 0] = ["x", "y"]
    words[0] = "z"
    assert words.tolist() == [["z", "z"], ["x", "b"], ["a", "b"], ["y", "b"]]


def test_a_mask_with_a_length_of_zero_picks_nothing(tensor):
    same(tensor(X)[np.zeros(0, bool)], X[:0])
    same(tensor(X)[tensor(np.zeros((20, 0), bool))], np.zeros(0))
    same(assigned(tensor(X), np.zeros(0, bool), 1), X)
    with pytest.raises(IndexError, match="mask"):
        tensor(X)[np.zeros((2, 0), bool)]


def test_a_lazy_tensor_exports_through_dlpack_whatever_copy_says():
    x = at.asarray([1.0])
    exported = np.from_dlpack(x.lazy(), copy=False)
    assert exported.tolist() == [1]
    assert not np.shares_memory(exported, x.to_numpy())


@pytest.mark.parametrize("counts", [[2], [2, 0, 3]])
def test_lazy_counts_along_an_inner_axis(stored, counts):
    with at.options(block_bytes=32):
        same(at.repeat(stored, at.asarray(counts).lazy(), axis=1), np.repeat(X, counts, 1))
