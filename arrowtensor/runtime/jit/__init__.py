"""Optional compiled loops: a run of cheap elementwise ops, and a sum that ends it, as one loop."""

from .fusion import find_loops
from .loop import Loop

__all__ = ["Loop", "find_loops"]
