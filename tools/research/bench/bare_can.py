"""The peers of `tick-wam`: they exchange a WAM tick's frames, and control nothing.

Reads a simulated rig on stdin, and prints microseconds of CPU per tick, the median of each second's mean:
python-can's, that of compiled code, and libbarrett's if its binding is installed.
"""

import ctypes
import importlib.util
import socket
import statistics
import struct
import sys
import time
import tomllib
from collections.abc import Callable
from typing import Any

import can
import numba
import numpy as np
from can.interfaces.socketcan.socketcan import SocketcanBus, build_can_frame

from ....config.base import CanLink
from ....config.devices.wam import WamSection
from ....config.load import validate
from ....config.rig import Rig
from ....drivers.can_frames import FRAME
from ....drivers.ports import SystemPorts
from ....drivers.wam import codec
from ....drivers.wam.libbarrett import BINDING, arm_settings
from ....drivers.wam.supervisor import DRIVEN_POLL_S, HEALTH_POLL_S
from ....rt_loop.clock import MonotonicClock
from ....rt_loop.compiler import bind
from ....rt_loop.realtime import enter_realtime
from .daemon_run import MEASURED_S

_REPLY_WITHIN_S = 1
_SILENT = "the emulator stopped answering. Measure on a quiet machine."
Exchange = Callable[[int, list[can.Message]], None]


def data_frame(can_id: int, data: bytes) -> can.Message:
    return can.Message(arbitration_id=can_id, data=data, is_extended_id=False)


def block_for_replies(wire: socket.socket) -> None:
    """The kernel keeps the time limit, since Python's own would add a system call to each read."""
    wire.setblocking(True)
    wire.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", _REPLY_WITHIN_S, 0))


def with_python_can(bus: can.BusABC, request: can.Message) -> Exchange:
    def exchange(replies: int, commands: list[can.Message]) -> None:
        bus.send(request)
        for _ in range(replies):
            if bus.recv(_REPLY_WITHIN_S) is None:
                sys.exit(_SILENT)
        for command in commands:
            bus.send(command)

    return exchange


def with_compiled_code(
    bus: SocketcanBus, request: can.Message, wire_s: float, most: list[can.Message]
) -> Exchange:
    """The floor. It sleeps while the replies cross the bus, then sends as many of `most` as it is asked."""
    libc, descriptor = ctypes.CDLL(None), bus.fileno()
    read, write, usleep = libc.read, libc.write, libc.usleep
    read.argtypes = write.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t]
    usleep.argtypes = [ctypes.c_uint]
    block_for_replies(bus.socket)
    frames = np.array([[*build_can_frame(each)] for each in (request, *most, request)], np.uint8)

    @numba.njit
    def exchange(frames: Any, replies: int, commands: int) -> bool:
        write(descriptor, frames[0].ctypes, frames[0].size)
        usleep(round(1e6 * wire_s))
        for _ in range(replies):
            if read(descriptor, frames[-1].ctypes, frames[-1].size) <= 0:
                return False
        for frame in frames[1 : 1 + commands]:
            write(descriptor, frame.ctypes, frame.size)
        return True

    bound = bind(exchange, frames)
    return lambda replies, commands: None if bound(replies, len(commands)) else sys.exit(_SILENT)


def with_libbarrett(bus: SocketcanBus, rig: Rig) -> Exchange:
    """Its own cycle: it decodes the positions and encodes torques. Its frames pass through two callbacks."""
    section, binding, wire = rig.devices.joints, importlib.import_module(BINDING), bus.socket
    assert rig.mechanism and isinstance(section, WamSection)
    block_for_replies(wire)

    def receive(wanted_id: int) -> bytes:
        while True:
            try:
                can_id, length, data = FRAME.unpack(wire.recv(FRAME.size))
            except BlockingIOError:
                sys.exit(_SILENT)
            if can_id == wanted_id:
                return data[:length]

    joints = rig.mechanism.joints
    pucks = binding.Bus(lambda can_id, data: wire.send(FRAME.pack(can_id, len(data), data)), receive)
    motors = [binding.Puck(pucks, node) for node in range(1, joints + 1)]
    arm = getattr(binding, f"Arm{joints}")(motors, None, arm_settings(section, rig.mechanism.rest_rad))
    no_torque = [0.0] * joints

    def exchange(replies: int, commands: list[can.Message]) -> None:
        arm.update()
        arm.set_torques(no_torque)

    return exchange


def cpu_us(rig: Rig, seconds: int, peer: str) -> float:
    link = rig.devices.links()["joints"]
    assert rig.mechanism and isinstance(link, CanLink)
    request = data_frame(codec.ALL_MOTORS, codec.encode_get(codec.Motor.P))
    no_torque = bytes([codec.SET | codec.Motor.T]).ljust(8, b"\0")
    torques = [data_frame(group, no_torque) for group in codec.TORQUE_GROUPS]
    motors, period_s = rig.mechanism.joints, rig.loop.period_s
    # The driver asks again that long after the answer, which it reads a tick after the question.
    polls = {
        round(DRIVEN_POLL_S / period_s) + 1: data_frame(codec.BOARD, codec.encode_get(codec.Common.MODE)),
        round(HEALTH_POLL_S / period_s): data_frame(1, codec.encode_get(codec.Common.VBUS)),
    }
    clock, replies, rate_hz = MonotonicClock(rig.loop.spin_us / 1e6), motors, round(rig.loop.rate_hz)
    cpu_s = [0.0] * seconds
    with SystemPorts().open_can(link) as bus:
        assert isinstance(bus, SocketcanBus)
        exchange = with_python_can(bus, request)
        if peer == "libbarrett":
            exchange = with_libbarrett(bus, rig)
        elif peer == "compiled":
            exchange = with_compiled_code(
                bus, request, codec.positions_s(motors), [*torques, *polls.values()]
            )
        start_s = clock.now()
        for tick in range(seconds * rate_hz):
            questions = [question for every, question in polls.items() if tick % every == 0]
            commands = torques + questions
            clock.sleep_until(start_s + tick * period_s)
            before_s = time.thread_time()
            exchange(replies, commands)
            cpu_s[tick // rate_hz] += time.thread_time() - before_s
            replies = motors + len(questions)
    return 1e6 * statistics.median(cpu_s) / rate_hz


if __name__ == "__main__":
    given = validate(tomllib.loads(sys.stdin.read()), "the simulated rig")
    enter_realtime(given.loop.priority, given.loop.cpu)
    peers = ["python-can", "compiled"] + ["libbarrett"] * bool(importlib.util.find_spec(BINDING))
    print(*(cpu_us(given, round(MEASURED_S), peer) for peer in peers))
