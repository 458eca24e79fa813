"""The host's end of the WAM's bus: sorts replies by id, and keeps late positions from passing as fresh."""

import itertools
import math
from collections.abc import Iterable
from enum import IntEnum

import can
import numpy as np
from numpy.typing import NDArray

from ...config.devices.wam import WamSection
from ..can_port import CanPort, data_frame
from ..context import DriverContext
from . import codec
from .codec import BOARD, Common

MAX_FRAMES_PER_READ = 64
REPLY_SHARE_OF_TICK = 0.7
OVERDUE_FOR_S = 0.05
"""How long a missing reply is still expected to turn up."""
LINGER_S = 2 * codec.frame_s(3)
MAX_HELD_S = 0.012
"""Requests feed the heartbeat, so they are held back for under half of it."""
_NODE_OF_REPLY = {codec.reply_id(node, codec.PROPERTY_REPLIES): node for node in range(1, BOARD + 1)}
_MARKERS = (Common.VERS, Common.ROLE, Common.STAT)


class PuckBus:
    """Replies carry no sequence number, so a position counts only if one request alone can explain it.

    Motors are bits in a mask. Two different replies to one request cancel each other. A missing
    reply is either lost or still on its way: a marker question to the safety board, whose answer cannot
    overtake the positions, tells which, and the next request waits for it.
    """

    def __init__(self, section: WamSection, context: DriverContext, words: NDArray[np.int64]) -> None:
        motors = len(words)
        self._port = CanPort(context.ports, section.link)
        self._now = context.clock.now
        self._reply_wait_s = REPLY_SHARE_OF_TICK * context.rig.loop.period_s
        self.values: dict[tuple[int, int], int] = {}
        """The newest unread property replies, by node and number."""
        self._words, self.words = words.data, words
        """The first three bytes of each motor's last position reply."""
        self.requested_s = -math.inf
        self.all_motors = (1 << motors) - 1
        self.missing = 0
        """Motors that have not answered the last request."""
        self._doubtful = 0
        self._overdue_until_s = -math.inf
        self.is_prompt = min(section.link_delay_ms) == 0
        """False if a stated delay may lie in the link itself, with many requests under way at once."""
        self._markers = itertools.cycle(_MARKERS)
        self._marker = next(self._markers)
        self._backlog = False
        self._rejected = 0
        self._motor_of_reply = {codec.reply_id(i + 1, codec.POSITION_REPLIES): i for i in range(motors)}
        self.address_motors([codec.ALL_MOTORS])
        self.send = self._port.send
        self.close = self._port.close

    @property
    def bad_frames(self) -> int:
        return self._rejected + self._port.bad_frames

    def address_motors(self, groups: Iterable[int]) -> None:
        """These groups hold every motor, once."""
        self.position_requests = [data_frame(group, codec.encode_get(codec.Motor.P)) for group in groups]

    def get(self, node: int, number: IntEnum) -> None:
        """Asks for a property; the answer will appear in `values`."""
        self.send(data_frame(node, codec.encode_get(number)))

    def set(self, node: int, number: IntEnum, value: int) -> None:
        self.send(data_frame(node, codec.encode_set(number, value)))

    def drain(self) -> int:
        """Reads what has arrived. If that includes answers to the last request, returns all who gave one."""
        missing = self.missing
        self._backlog = True
        for _ in range(MAX_FRAMES_PER_READ):
            message = self._port.receive()
            if message is None:
                self._backlog = False
                break
            self._sort(message)
        return self._answered() if missing != self.missing else 0

    def await_value(self, node: int, number: int, timeout_s: float) -> int | None:
        """Blocks, so it is only for libbarrett."""
        deadline_s = self._now() + timeout_s
        while (node, number) not in self.values and (left_s := deadline_s - self._now()) > 0:
            if message := self._port.receive(left_s):
                self._sort(message)
        return self.values.pop((node, number), None)

    def may_request(self) -> bool:
        """Call after `drain`."""
        stalled = self.missing and (BOARD, self._marker) not in self.values
        if stalled and self.is_prompt and self._now() - self.requested_s < MAX_HELD_S:
            self.get(BOARD, self._marker)
            return False
        return not self._backlog

    def request_positions(self) -> int:
        """Waits for the replies, for less than a tick. Returns the motors whose `words` are fresh."""
        now, receive = self._now, self._port.receive
        self.requested_s = requested_s = now()
        if self.missing:
            self._overdue_until_s = requested_s + OVERDUE_FOR_S
        # An overdue reply could complete the set ahead of the fresh one that would expose it.
        linger_s = LINGER_S if requested_s < self._overdue_until_s else 0.0
        self.missing, self._doubtful = self.all_motors, 0
        for request in self.position_requests:
            self.send(request)
        deadline_s = requested_s + self._reply_wait_s
        for _ in range(MAX_FRAMES_PER_READ):
            if self.missing:
                message = receive(max(deadline_s - now(), 0.0))
            else:
                message = receive(linger_s) if linger_s else None
            if message is not None:
                self._sort(message)
            elif not self.missing or now() >= deadline_s:
                break
        if self.missing:
            self._marker = next(self._markers)
            self.values.pop((BOARD, self._marker), None)
            self.get(BOARD, self._marker)
        return self._answered()

    def _answered(self) -> int:
        return self.all_motors & ~self.missing & ~self._doubtful

    def _sort(self, message: can.Message) -> None:
        data = message.data
        motor = self._motor_of_reply.get(message.arbitration_id)
        if motor is None:
            # Other ids are the board talking to the motors, or a hand or sensor on the same bus.
            if node := _NODE_OF_REPLY.get(message.arbitration_id):
                if reply := codec.decode_reply(data):
                    self.values[node, reply[0]] = reply[1]
                else:
                    self._rejected += 1
        elif len(data) not in codec.POSITION_LENGTHS:
            self._rejected += 1
        else:
            word, bit = data[0] << 16 | data[1] << 8 | data[2], 1 << motor
            if self.missing & bit:
                self.missing ^= bit
                self._words[motor] = word
            else:
                self._rejected += 1
                if word != self._words[motor]:
                    self._doubtful |= bit
