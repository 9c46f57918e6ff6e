"""The `linalg` and `fft` extensions against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import arrowtensor as at

RNG = np.random.default_rng(0)
STACK = RNG.standard_normal((6, 4, 3))


def close(result, expected, rtol=1e-6):
    assert_allclose(np.asarray(result), expected, rtol=rtol, atol=1e-6, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[0], np.s_[:0]])
def test_decompositions_rebuild_their_input(tensor, dtype, part):
    x = STACK[part].astype(dtype)
    u, s, vh = at.linalg.svd(tensor(x), full_matrices=False)
    close((u * s[..., None, :]) @ vh, x, 1e-4)
    q, r = at.linalg.qr(tensor(x), mode="complete")
    close(q @ r, x, 1e-4)
    close(tensor(x) @ at.linalg.pinv(tensor(x)) @ x, x, 1e-4)


def test_eigenvalues_are_complex_even_if_real(tensor):
    values, vectors = at.linalg.eig(tensor(np.eye(2), at.float32))
    assert np.asarray(values).dtype == np.asarray(vectors).dtype == at.complex64


def test_solve_takes_a_vector_or_matrices(tensor):
    a = STACK[:, :3]
    for b in (STACK[0, 0], STACK[0, :3], STACK[:, :3, :1]):
        close(at.linalg.solve(tensor(a), tensor(b)), np.linalg.solve(a, b))


def test_a_tolerance_for_each_matrix(tensor):
    rtol = np.linspace(0, 0.9, 6)
    close(
        at.linalg.matrix_rank(tensor(STACK), rtol=tensor(rtol)),
        np.linalg.matrix_rank(STACK, rtol=rtol),
    )


@pytest.mark.parametrize("order", ["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf])
def test_matrix_norms(tensor, order):
    expected = np.linalg.matrix_norm(STACK, ord=order, keepdims=True)
    close(at.linalg.matrix_norm(tensor(STACK), ord=order, keepdims=True), expected)
    close(at.linalg.norm(tensor(STACK), order, (2, 0)), np.linalg.norm(STACK, order, (2, 0)))


def test_half_floats_and_integers_do_not_overflow_on_the_way(tensor):
    close(at.linalg.vector_norm(tensor([[300, 400]], at.float16), axis=1), np.float16([500]))
    close(at.linalg.vector_norm(tensor([-128, 0], at.int8), ord=1), np.asarray(128.0))
    close(at.vecdot(*[tensor(np.ones((2, 4096)), at.float16)] * 2), np.float16([4096, 4096]))


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_norms_of_many_single_floats_are_accurate(axis):
    x = RNG.random((4000, 500), np.float32)
    exact = np.linalg.vector_norm(x.astype(np.float64), axis=axis)
    assert_allclose(at.linalg.vector_norm(x, axis=axis), exact, rtol=1e-6)


@pytest.mark.parametrize("axis", [-1, -2, 0])
def test_vecdot_conjugates_its_first_input(tensor, axis):
    a, b = STACK[0] + 1j * STACK[1], STACK[2] - 1j
    close(at.vecdot(tensor(a), tensor(b), axis=axis), np.vecdot(a, b, axis=axis))


def test_a_singular_matrix_raises_both_libraries_errors(tensor):
    with pytest.raises(np.linalg.LinAlgError, match=r"inv: singular.*pinv") as caught:
        at.linalg.inv(tensor(np.zeros((5, 2, 2)))).collect()
    assert isinstance(caught.value, at.ArrowTensorError)


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
def test_transforms_along_several_axes(tensor, name, norm):
    for given in ({}, {"s": (5, 2), "axes": (2, 0)}, {"s": (-1,), "axes": (1,)}):
        expected = getattr(np.fft, name)(STACK, norm=norm, **given)
        close(getattr(at.fft, name)(tensor(STACK), norm=norm, **given), expected)


@pytest.mark.parametrize("n", [1, 6, 7])
def test_frequencies(n):
    close(at.fft.fftfreq(n, d=0.5), np.fft.fftfreq(n, 0.5))
    close(at.fft.rfftfreq(n, dtype=at.float32), np.fft.rfftfreq(n).astype(np.float32))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: at.linalg.det(x), at.ShapeError),
        (lambda x: at.linalg.svd(x[0, 0]), at.ShapeError),
        (lambda x: at.linalg.solve(x[:, :3], x[0]), at.ShapeError),
        (lambda x: at.linalg.cross(x, x, axis=-2), at.ShapeError),
        (lambda x: at.linalg.pinv(x, rtol=np.ones(5)), at.ShapeError),
        (lambda x: at.linalg.qr(x, mode="r"), at.ArgumentError),
        (lambda x: at.linalg.matrix_norm(x, ord=3), at.ArgumentError),
        (lambda x: at.fft.fft(x, n=0), at.ShapeError),
        (lambda x: at.fft.fft(x, norm="none"), at.ArgumentError),
        (lambda x: at.fft.rfft(x * 1j), at.DTypeError),
    ],
)
def test_bad_arguments_raise_at_the_call(tensor, call, error):
    with pytest.raises(error):
        call(tensor(STACK))
