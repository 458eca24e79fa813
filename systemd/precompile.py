"""Fills Numba's cache with what a rig's daemon compiles when it starts. Opens no device."""

import sys

from ..config.errors import GazedError
from ..config.load import load_rig
from ..daemon.signals import warm_attitudes
from ..daemon.wiring import build_loop
from ..drivers.ports import SystemPorts
from ..rt_loop.clock import MonotonicClock
from ..rt_loop.compiler import on_all_cores


def precompile(rig_file: str) -> None:
    rig = load_rig(rig_file)
    with on_all_cores():
        loop = build_loop(rig, SystemPorts(), MonotonicClock(0.0))
    loop.warm()
    warm_attitudes(rig)


if __name__ == "__main__":
    try:
        precompile(sys.argv[1])
    except GazedError as error:
        sys.exit(str(error))
