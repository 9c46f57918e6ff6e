"""The constants of the standard."""

import math

__all__ = ["__array_api_version__", "e", "inf", "nan", "newaxis", "pi"]

e = math.e
inf = math.inf
nan = math.nan
pi = math.pi
newaxis = None
__array_api_version__ = "2025.12"
