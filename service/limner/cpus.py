"""How many CPUs this process can really use."""

import math
import os
from pathlib import Path, PurePosixPath

_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}  # v2, v1


def allowed_cpus() -> list[int]:
    """The CPUs that the process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def available_cpus(
    cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> int:
    """How many are allowed, capped by the quota of the process's cgroup and of each above it."""
    quotas = [
        _quota([cgroups / controller / group / name for name in names])
        for controller, names in _QUOTA_FILES.items()
        for group in _groups(membership, controller)
    ]
    return max(1, int(min(len(allowed_cpus()), *quotas)))


def _groups(membership: Path, controller: str) -> list[PurePosixPath]:
    """The process's own, and each parent up to the root."""
    own = PurePosixPath()
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
    return [own, *own.parents]


def _quota(files: list[Path]) -> float:
    try:
        quota, period = " ".join(file.read_text() for file in files).split()
    except OSError:
        return math.inf
    return math.inf if quota in ("max", "-1") else int(quota) / int(period)
