"""The peer of `tick-wam`: sends and receives a WAM tick's frames, and neither decodes nor computes anything.

Reads a simulated rig on stdin, and prints microseconds of CPU per tick: the median of each second's mean.
"""

import statistics
import sys
import time
import tomllib

import can

from ....config.base import CanLink
from ....config.load import validate
from ....config.rig import Rig
from ....drivers.ports import SystemPorts
from ....drivers.wam import codec
from ....drivers.wam.supervisor import DRIVEN_POLL_S, HEALTH_POLL_S
from ....rt_loop.clock import MonotonicClock
from ....rt_loop.realtime import enter_realtime
from .daemon_run import MEASURED_S

_REPLY_WITHIN_S = 1.0


def data_frame(can_id: int, data: bytes) -> can.Message:
    return can.Message(arbitration_id=can_id, data=data, is_extended_id=False)


def exchange_frames(rig: Rig, seconds: int) -> float:
    link = rig.devices.links()["joints"]
    assert rig.mechanism and isinstance(link, CanLink)
    position_request = data_frame(codec.ALL_MOTORS, codec.encode_get(codec.Motor.P))
    mode_request = data_frame(codec.BOARD, codec.encode_get(codec.Common.MODE))
    health_request = data_frame(1, codec.encode_get(codec.Common.VBUS))
    no_torque = bytes([codec.SET | codec.Motor.T]).ljust(8, b"\0")
    torque_frames = [data_frame(group, no_torque) for group in codec.TORQUE_GROUPS]
    motors, period_s = rig.mechanism.joints, rig.loop.period_s
    # The driver asks again that long after the answer, which it reads a tick after the question.
    polls = {
        round(DRIVEN_POLL_S / period_s) + 1: mode_request,
        round(HEALTH_POLL_S / period_s): health_request,
    }
    clock, replies, rate_hz = MonotonicClock(rig.loop.spin_us / 1e6), motors, round(rig.loop.rate_hz)
    cpu_s = [0.0] * seconds
    with SystemPorts().open_can(link) as bus:
        start_s = clock.now()
        for tick in range(seconds * rate_hz):
            questions = [question for every, question in polls.items() if tick % every == 0]
            clock.sleep_until(start_s + tick * period_s)
            before_s = time.thread_time()
            bus.send(position_request)
            for _ in range(replies):
                if bus.recv(_REPLY_WITHIN_S) is None:
                    sys.exit("the emulator stopped answering. Measure on a quiet machine.")
            for frame in torque_frames + questions:
                bus.send(frame)
            cpu_s[tick // rate_hz] += time.thread_time() - before_s
            replies = motors + len(questions)
    return 1e6 * statistics.median(cpu_s) / rate_hz


if __name__ == "__main__":
    given = validate(tomllib.loads(sys.stdin.read()), "the simulated rig")
    enter_realtime(given.loop.priority, given.loop.cpu)
    print(exchange_frames(given, round(MEASURED_S)))
