"""What can be known without data raises at the call, in the same words in both modes."""

import numpy as np
import pytest

import arrowtensor as at


@pytest.mark.parametrize(
    "call, error",
    [
        (lambda x: x + np.ones(4), at.ShapeError),
        (lambda x: x @ x, at.ShapeError),
        (lambda x: x.reshape(4, -1), at.ShapeError),
        (lambda x: at.stack([x, x.T]), at.ShapeError),
        (lambda x: at.stack([x[(None,) * 62]]), at.ShapeError),
        (lambda x: at.concat([x, x], axis=-(2**31)), at.AxisError),
        (lambda x: x + "a", at.DTypeError),
        (lambda x: x == "a", at.DTypeError),
        (lambda x: x * 1.5 & x, at.DTypeError),
        (lambda x: x.astype("nope"), at.DTypeError),
        (lambda x: x.astype("uint8") + 300, OverflowError),
        (lambda x: x**-1, ValueError),
        (lambda x: x.sum(axis=2), IndexError),
        (lambda x: x.mean(axis=(0, -2)), IndexError),
        (lambda x: x[2], IndexError),
        (lambda x: x[0, 0, 0], IndexError),
        (lambda x: x[[0, 5]], IndexError),
        (lambda x: x[:, [3]], IndexError),
        (lambda x: x[[True, False, True]], IndexError),
        (lambda x: x[1.0], IndexError),
    ],
)
def test_the_same_error_in_both_modes(call, error):
    x, messages = at.asarray([[1, 2, 3], [4, 5, 6]]), []
    for operand in (x, x.lazy()):
        with pytest.raises(error) as caught:
            call(operand)
        assert isinstance(caught.value, at.ArrowTensorError)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
