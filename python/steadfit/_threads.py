"""How many threads a call may use."""

import math
import os
import sys
from functools import cache
from pathlib import Path

_CGROUP_LIMIT = Path("/sys/fs/cgroup/cpu.max")


def thread_count(requested: int | None) -> int:
    """The request, or else the process's CPU allowance capped by OMP_NUM_THREADS."""
    if requested is not None:
        return requested
    if sys.platform == "linux":
        allowed = min(len(os.sched_getaffinity(0)), container_quota(_CGROUP_LIMIT))
    else:
        allowed = os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(allowed, int(limit)) if limit.isdecimal() and int(limit) > 0 else allowed


@cache
def container_quota(limit: Path) -> int:
    """The processors' worth of time that a cgroup allows, rounded up."""
    try:
        quota, period = limit.read_text().split()
        return math.ceil(int(quota) / int(period))
    except (OSError, ValueError):  # no cgroup, or a quota of "max"
        return sys.maxsize
