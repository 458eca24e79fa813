"""Fills Numba's cache with what a rig's loop compiles when it starts. Opens no device."""

import sys

from ..config.errors import GazedError
from ..config.load import load_rig
from ..daemon.wiring import build_loop
from ..drivers.ports import SystemPorts
from ..rt_loop.clock import MonotonicClock


def precompile(rig_file: str) -> None:
    build_loop(load_rig(rig_file), SystemPorts(), MonotonicClock(0.0)).warm()


if __name__ == "__main__":
    try:
        precompile(sys.argv[1])
    except GazedError as error:
        sys.exit(str(error))
