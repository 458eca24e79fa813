"""The host's end of the WAM's bus: sorts replies by id, and keeps late positions from passing as fresh."""

import itertools
import math
from collections.abc import Iterable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ...config.devices.wam import WamSection
from ...rt_loop.compiler import Boxed, Record, bind, kernel
from ..can_frames import MAX_FRAMES, data_frame
from ..can_port import CanPort
from ..context import DriverContext
from . import codec
from .codec import BOARD, POSITION_LENGTHS, Common

REPLY_SHARE_OF_TICK = 0.7
OVERDUE_FOR_S = 0.05
"""How long a missing reply is still expected to turn up."""
LINGER_S = 2 * codec.frame_s(3)
MAX_HELD_S = 0.012
"""Requests feed the heartbeat, so they are held back for under half of it."""
_NODE_OF_REPLY = {codec.reply_id(node, codec.PROPERTY_REPLIES): node for node in range(1, BOARD + 1)}
_FIRST_POSITION_ID, _POSITION_ID_STEP = codec.reply_id(1, codec.POSITION_REPLIES), codec.MAX_NODE + 1
_MARKERS = (Common.VERS, Common.ROLE, Common.STAT)


class PuckBus:
    """Replies carry no sequence number, so a position counts only if one request alone can explain it.

    Motors are bits in a mask. Two different replies to one request cancel each other. A missing
    reply is either lost or still on its way: a marker question to the safety board, whose answer cannot
    overtake the positions, tells which, and the next request waits for it.
    """

    def __init__(self, section: WamSection, context: DriverContext, motors: int) -> None:
        self.port = CanPort(context.ports, section.link, context.clock.now)
        self._now, self._section = context.clock.now, section
        self._reply_wait_s = REPLY_SHARE_OF_TICK * context.rig.loop.period_s
        self._wire_s = min(codec.positions_s(motors), self._reply_wait_s)
        self.words = np.zeros(motors, np.int64)
        """The first three bytes of each motor's last position reply."""
        self.all_motors = (1 << motors) - 1
        self._sort_positions = bind(sort_positions, self.port.inbox, self.words)
        self._markers = itertools.cycle(_MARKERS)
        self.send = self.port.send

    def open(self) -> None:
        self.values: dict[tuple[int, int], int] = {}
        """The newest unread property replies, by node and number."""
        self.requested_s = self._overdue_until_s = -math.inf
        self.missing = 0
        """Motors that have not answered the last request."""
        self._doubtful = 0
        self.is_prompt = min(self._section.link_delay_ms) == 0
        """False if a stated delay may lie in the link itself, with many requests under way at once."""
        self._marker = next(self._markers)
        self._backlog = False
        self.address_motors([codec.ALL_MOTORS])
        self.port.open()

    def address_motors(self, groups: Iterable[int]) -> None:
        """These groups hold every motor, once."""
        self._request = b"".join(data_frame(group, codec.encode_get(codec.Motor.P)) for group in groups)

    def get(self, node: int, number: IntEnum) -> None:
        """Asks for a property; the answer will appear in `values`."""
        self.send(data_frame(node, codec.encode_get(number)))

    def set(self, node: int, number: IntEnum, value: int) -> None:
        self.send(data_frame(node, codec.encode_set(number, value)))

    def drain(self) -> int:
        """Reads what has arrived. If that includes answers to the last request, returns all who gave one."""
        missing = self.missing
        self._receive(MAX_FRAMES, 0.0)
        self._backlog = self.port.has_backlog
        return self._answered() if missing != self.missing else 0

    def await_value(self, node: int, number: int, timeout_s: float) -> int | None:
        """Blocks, so it is only for libbarrett."""
        deadline_s = self._now() + timeout_s
        while (node, number) not in self.values and (left_s := deadline_s - self._now()) > 0:
            self._receive(1, left_s)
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
        now = self._now
        self.requested_s = requested_s = now()
        if self.missing:
            self._overdue_until_s = requested_s + OVERDUE_FOR_S
        # An overdue reply could complete the set ahead of the fresh one that would expose it.
        linger_s = LINGER_S if requested_s < self._overdue_until_s else 0.0
        self.missing, self._doubtful = self.all_motors, 0
        self.send(self._request)
        self.port.sleep_through(self._wire_s)
        deadline_s = requested_s + self._reply_wait_s
        unread = MAX_FRAMES
        while unread > 0 and (self.missing or linger_s):
            count = self.missing.bit_count() or 1
            self._receive(count, max(deadline_s - now(), 0.0) if self.missing else linger_s)
            unread -= count
            if not self.port.has_backlog and (not self.missing or now() >= deadline_s):
                break
        if self.missing:
            self._marker = next(self._markers)
            self.values.pop((BOARD, self._marker), None)
            self.get(BOARD, self._marker)
        return self._answered()

    def _answered(self) -> int:
        return self.all_motors & ~self.missing & ~self._doubtful

    def _receive(self, count: int, timeout_s: float) -> None:
        port = self.port
        if not (count := port.receive(count, timeout_s)):
            return
        self.missing, doubtful, rejected, others = self._sort_positions(count, self.missing)
        self._doubtful |= doubtful
        port.bad_frames += rejected
        for index in range(others):
            can_id, data, _ = port.frame(index)
            # Other ids are the board talking to the motors, or a hand or sensor on the same bus.
            if node := _NODE_OF_REPLY.get(can_id):
                if reply := codec.decode_reply(data):
                    self.values[node, reply[0]] = reply[1]
                else:
                    port.bad_frames += 1


@kernel
def sort_positions(
    inbox: Boxed, words: NDArray[np.int64], count: int, missing: int
) -> tuple[int, int, int, int]:
    """Takes the position replies, and moves the other frames to the front.

    Returns masks of the motors still missing and of those in doubt, and counts of bad and of other frames.
    """
    doubtful = rejected = others = 0
    for i in range(count):
        frame: Record = inbox[i]
        motor, rest = divmod(int(frame.can_id) - _FIRST_POSITION_ID, _POSITION_ID_STEP)
        word = int(frame.payload[0]) << 16 | int(frame.payload[1]) << 8 | int(frame.payload[2])
        if rest or not 0 <= motor < len(words):
            inbox[others] = frame
            others += 1
        elif frame.length not in POSITION_LENGTHS:
            rejected += 1
        elif missing >> motor & 1:
            missing ^= 1 << motor
            words[motor] = word
        else:
            rejected += 1
            doubtful |= (word != words[motor]) << motor
    return missing, doubtful, rejected, others
