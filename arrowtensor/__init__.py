"""NumPy-style maths directly on Arrow and Parquet data."""

import sys as _sys
import typing as _typing

from .api import (
    _missing,
    _numpy_functions,  # noqa: F401 (importing it registers them)
    fft as fft,
    linalg as linalg,
    random as random,
)
from .api.arranging import *
from .api.constants import *
from .api.creation import *
from .api.data_types import *
from .api.data_types import bool_ as _bool
from .api.distributions import *
from .api.elementwise import *
from .api.files import *
from .api.grouping import *
from .api.indexing import *
from .api.inspection import *
from .api.learning import *
from .api.linear_algebra import *
from .api.manipulation import *
from .api.mapping import *
from .api.nan_functions import *
from .api.plans import *
from .api.products import *
from .api.quantiles import *
from .api.searching import *
from .api.sets import *
from .api.sorting import *
from .api.statistics import *
from .api.utilities import *
from .frontend.table import Table as Table
from .frontend.tensor import Tensor as Tensor
from .frontend.tensor_list import TensorList as TensorList
from .graph.scope import scope as scope
from .memory.dtypes import binary as binary, date as date, string as string, timestamp as timestamp
from .memory.errors import *
from .runtime.profile import Profile as Profile
from .version import __version__ as __version__

bool = _bool

# As for `os.path`, so that `import arrowtensor.linalg` works.
_sys.modules |= {f"{__name__}.{name}": globals()[name] for name in ("fft", "linalg", "random")}

if not _typing.TYPE_CHECKING:  # a type checker follows the imports instead
    __all__ = [
        name
        for name, value in globals().items()
        if not name.startswith("_")
        and (not isinstance(value, type(fft)) or value in (fft, linalg, random))
    ]
    _missing.describe(_sys.modules[__name__], fft, linalg, random)
