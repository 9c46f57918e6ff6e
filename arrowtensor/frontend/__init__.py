"""Tensor, Table and TensorList: the handles that users hold, in either mode."""

# First, since it and the modules that hold its methods' bodies import each other.
from .tensor import Tensor

__all__ = ["Tensor"]
