"""How much memory a job may take, and the refusal of one that needs more."""

from contextlib import suppress
from pathlib import Path

import psutil

from nrl_graphdb.core.errors import NrlError, size

# A container's limit, its use, and the entry of memory.stat for cached files, which the kernel gives back on demand.
_CGROUPS = (
    (Path("/sys/fs/cgroup"), "memory.max", "memory.current", "inactive_file"),
    (Path("/sys/fs/cgroup/memory"), "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def available_bytes(limit: int | None = None) -> int:
    """Memory that is free now, on the machine and in this process's container, and no more than `limit`."""
    free = [psutil.virtual_memory().available, *([] if limit is None else [limit])]
    for folder, most, used, cached in _CGROUPS:
        with suppress(OSError, ValueError, KeyError):  # no such cgroup, or its limit reads "max"
            stat = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            free.append(int((folder / most).read_text()) - int((folder / used).read_text()) + int(stat[cached]))
    return max(0, min(free))


def require(owner: str, what: str, needed: int, available: int) -> None:
    if needed > available:
        raise NrlError(
            f"{owner}: {what} need about {size(needed)} and the limit is {size(available)}."
            " Select a smaller graph, lower embeddingDimension, or give nrl more memory."
        )
