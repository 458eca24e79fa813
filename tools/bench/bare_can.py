"""The peer of `tick-wam`: sends and receives a WAM tick's frames, and neither decodes nor computes anything.

Reads a simulated rig's file on stdin, and prints the mean microseconds of CPU per tick.
"""

import sys
import time
import tomllib

from ...config.base import CanLink
from ...config.load import validate
from ...config.rig import Rig
from ...drivers.can_port import data_frame
from ...drivers.ports import SystemPorts
from ...drivers.wam import codec
from ...drivers.wam.supervisor import DRIVEN_POLL_S
from ...rt_loop.clock import MonotonicClock
from ...rt_loop.realtime import enter_realtime
from .daemon_run import MEASURED_S

_REPLY_WITHIN_S = 1.0


def exchange_frames(rig: Rig, ticks: int) -> float:
    link = rig.devices.links()["joints"]
    assert rig.mechanism and isinstance(link, CanLink)
    position_request = data_frame(codec.ALL_MOTORS, codec.encode_get(codec.Motor.P))
    mode_request = data_frame(codec.BOARD, codec.encode_get(codec.Common.MODE))
    no_torque = bytes([codec.SET | codec.Motor.T]).ljust(8, b"\0")
    torque_frames = [data_frame(group, no_torque) for group in codec.TORQUE_GROUPS]
    motors, period_s = rig.mechanism.joints, rig.loop.period_s
    # The driver asks again that long after the answer, which it reads a tick after the question.
    poll_every = round(DRIVEN_POLL_S / period_s) + 1
    clock, cpu_s, replies = MonotonicClock(rig.loop.spin_us / 1e6), 0.0, motors
    with SystemPorts().open_can(link) as bus:
        start_s = clock.now()
        for tick in range(ticks):
            clock.sleep_until(start_s + tick * period_s)
            before_s = time.thread_time()
            bus.send(position_request)
            for _ in range(replies):
                if bus.recv(_REPLY_WITHIN_S) is None:
                    sys.exit("the emulator stopped answering. Measure on a quiet machine.")
            for frame in torque_frames:
                bus.send(frame)
            replies = motors
            if tick % poll_every == 0:
                bus.send(mode_request)
                replies += 1
            cpu_s += time.thread_time() - before_s
    return 1e6 * cpu_s / ticks


if __name__ == "__main__":
    given = validate(tomllib.loads(sys.stdin.read()), "the simulated rig")
    enter_realtime(given.loop.priority, given.loop.cpu)
    print(exchange_frames(given, round(MEASURED_S * given.loop.rate_hz)))
