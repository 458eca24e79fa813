"""Makes the calling process fit to run a loop, and says what the system granted."""

import contextlib
import ctypes
import gc
import gzip
import os
import resource
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = 1, 2, 4
_PR_SET_TIMERSLACK = 29

KERNEL_CONFIGS = (Path("/proc/config.gz"), Path(f"/boot/config-{os.uname().release}"))

RT_GROUPS_REMEDY = (
    "A kernel with CONFIG_RT_GROUP_SCHED, such as a Jetson's, refuses it whatever the limits "
    "until `sysctl kernel.sched_rt_runtime_us=-1`, which `gazed service install` sets there."
)
NO_PRIORITY = (
    "The loop was refused real-time priority, so it will not drive real hardware. "
    f"Run it as the systemd service, or raise `ulimit -r` to loop.priority. {RT_GROUPS_REMEDY}"
)


@dataclass(frozen=True)
class Grants:
    priority: bool
    memory_locked: bool
    cpu: int | None


def enter_realtime(priority: int, cpu: int) -> Grants:
    """Call it once every kernel is warm. `cpu` is a core's number, or -1 for the last one allowed."""
    threadpool_limits(1)
    gc.collect()
    gc.freeze()
    gc.disable()
    # Without real-time priority a sleep may otherwise end 50 µs late.
    ctypes.CDLL(None).prctl(_PR_SET_TIMERSLACK, 1, 0, 0, 0)
    locked = lock_memory()
    granted = _take_priority(priority)
    # Without priority, a pinned loop could not escape a busy core.
    return Grants(granted, locked, pin(cpu) if granted else None)


def kernel_has_rt_groups() -> bool:
    """Whether control groups have real-time budgets of their own, which systemd leaves at zero."""
    for path in KERNEL_CONFIGS:
        with contextlib.suppress(OSError):
            config = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            return b"CONFIG_RT_GROUP_SCHED=y" in config.splitlines()
    return False


def lock_memory() -> bool:
    # Under a finite limit, locking future pages would make a later allocation fail.
    unlimited = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == resource.RLIM_INFINITY
    # Only pages in use: the compiler's libraries are large, and a warm loop never touches them.
    flags = _MCL_CURRENT | _MCL_FUTURE | _MCL_ONFAULT
    return (unlimited or os.geteuid() == 0) and ctypes.CDLL(None).mlockall(flags) == 0


def _take_priority(priority: int) -> bool:
    with contextlib.suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(priority))
        return True
    return False


def pin(cpu: int) -> int | None:
    cpu = max(os.sched_getaffinity(0)) if cpu < 0 else cpu
    with contextlib.suppress(OSError):
        os.sched_setaffinity(0, {cpu})
        return cpu
    return None
