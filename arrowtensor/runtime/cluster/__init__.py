"""The executor that runs partitions as tasks on a Dask cluster. Imported only when one is set."""

from .cached import Keeper, stays_on_cluster
from .executor import execute
from .sizing import is_worth_sending

__all__ = ["Keeper", "execute", "is_worth_sending", "stays_on_cluster"]
