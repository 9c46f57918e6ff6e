"""All the jobs on data in memory."""

from . import arithmetic, sets


def jobs(scale):
    return arithmetic.jobs(scale) + sets.jobs(scale)
