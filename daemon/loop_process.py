"""The loop process. The daemon starts it as a module, with a `Briefing` on its standard input."""

import contextlib
import json
import logging
import os
import signal
import socket
import sys
from dataclasses import asdict
from pathlib import Path
from typing import cast

from ..config.errors import GazedError
from ..config.load import validate
from ..config.rig import Rig
from ..drivers.ports import SystemPorts
from ..rt_loop.clock import MonotonicClock
from ..rt_loop.compiler import on_all_cores
from ..rt_loop.faults import Cause
from ..rt_loop.loop import Loop
from ..rt_loop.parent_death import signal_on_parents_death
from ..rt_loop.realtime import NO_PRIORITY, enter_realtime
from .loop_server import LoopServer
from .marker import Marker, leave_last_words
from .messages import Briefing
from .protocol import encode, error_reply
from .status import FaultReport
from .weights import load_weights
from .wiring import build_loop


def main() -> None:
    briefing = Briefing(**json.load(sys.stdin))
    # Until it can drive, the loop has no reason to outlive its daemon.
    signal_on_parents_death(signal.SIGKILL)
    if os.getppid() != briefing.daemon_pid:
        return
    # Libraries must not write to a terminal or a disk from inside a tick.
    logging.disable()
    link = socket.socket(fileno=briefing.link_fd)
    try:
        rig = validate(briefing.rig, "the daemon's rig")
        with on_all_cores():
            loop = build_loop(rig, SystemPorts(briefing.camera_fd), MonotonicClock(rig.loop.spin_us / 1e6))
        _serve(rig, loop, link, briefing)
    except GazedError as error:
        link.send(encode({"kind": "failed", **error_reply(error)}))


def _serve(rig: Rig, loop: Loop, link: socket.socket, briefing: Briefing) -> None:
    weights = load_weights(loop.pilot, Path(briefing.directory))
    loop.warm()
    stop_receiver, listener = (socket.socket(fileno=fd) for fd in (briefing.stop_fd, briefing.listener_fd))
    server = LoopServer(loop, link, stop_receiver, briefing.memory_fd, listener)
    for cause, detail in briefing.inherited_faults:
        loop.supervisor.trip(Cause[cause], detail)
    # systemd's watchdog sends SIGABRT to every process of the service.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT):
        signal.signal(number, lambda *_: setattr(server, "signalled", True))
    grants = enter_realtime(rig.loop.priority, rig.loop.cpu)
    if not grants.priority and not rig.simulated:
        loop.supervisor.arming_ban = NO_PRIORITY
    signal_on_parents_death(0)
    server.report_ready(grants=asdict(grants), weights=weights, arming_ban=loop.supervisor.arming_ban)
    loop.run(server.take_commands, server.publish)
    os.sched_setscheduler(0, os.SCHED_OTHER | os.SCHED_RESET_ON_FORK, os.sched_param(0))
    server.report_finished()
    if server.orphaned:
        _testify(briefing, [cast(FaultReport, fault.describe()) for fault in loop.supervisor.faults])


def _testify(briefing: Briefing, faults: list[FaultReport]) -> None:
    """With the daemon gone, only the loop knows why the robot stopped."""
    marker = Marker(Path(briefing.directory))
    with contextlib.suppress(OSError):
        leave_last_words(Path(briefing.control_socket), faults)
    with contextlib.suppress(OSError):
        if marker.exists():
            marker.write(faults)


if __name__ == "__main__":
    main()
