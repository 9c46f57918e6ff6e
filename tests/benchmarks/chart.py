"""Draws each job's ratio to its fastest peer."""

from matplotlib import rc_context
from matplotlib.figure import Figure


def draw(ratios, path):
    """`ratios` maps a job to its ratio without and with compiled loops."""
    names = [name.replace("`", "") for name in ratios]
    figure = Figure(figsize=(8, 0.26 * len(names) + 1), layout="constrained")
    axes = figure.subplots()
    for column, (label, colour) in reversed(
        list(enumerate([("arrowtensor", "#2b6cb0"), ("with jit", "#90cdf4")]))
    ):
        axes.barh(names, [pair[column] for pair in ratios.values()], color=colour, label=label)
    axes.axvline(1, color="black", linewidth=1)
    axes.axvline(2, color="black", linewidth=1, linestyle=":")
    axes.set(xlabel="Speed, as a multiple of the fastest peer's", ylim=(len(names) - 0.4, -0.6))
    axes.legend(loc="upper right")
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
