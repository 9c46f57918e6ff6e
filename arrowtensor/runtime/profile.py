"""What a run read, and where its time went."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..memory.buffers import format_bytes


@dataclass(repr=False)
class Profile:
    """The results of `at.profile`, and what they cost. Print it for the time of each step.

    Row groups count once for each pass that reads or skips them. `readers` names those that ran:
    `"pages"` (the direct page scan), `"pyarrow"` or `"ipc"`.
    """

    results: tuple[Any, ...] = ()
    passes: int = 0
    bytes_read: int = 0
    row_groups_read: int = 0
    row_groups_skipped: int = 0
    readers: set[str] = field(default_factory=set)
    seconds: float = 0.0
    steps: list[tuple[str, str, float]] = field(default_factory=list)  # stage, step, seconds

    def __repr__(self) -> str:
        readers = f" by {' and '.join(sorted(self.readers))}" if self.readers else ""
        lines = [
            f"{self.passes} {'pass' if self.passes == 1 else 'passes'} in "
            f"{self.seconds * 1000:.1f} ms; {format_bytes(self.bytes_read)} read{readers}; "
            f"row groups: {self.row_groups_read:,} read, {self.row_groups_skipped:,} skipped",
            "Time for each step, summed over threads:",
        ]
        width = max((len(step) for _, step, _ in self.steps), default=0)
        lines += [
            f"  {stage:<10}{step:<{width}}{seconds * 1000:>10.2f} ms"
            for stage, step, seconds in self.steps
        ]
        return "\n".join(lines)
