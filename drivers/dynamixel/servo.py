"""What the driver knows of one servo."""

import math
from collections import deque
from collections.abc import Collection

from ...rt_loop.faults import Cause, DeviceError
from . import codec

MAX_REQUESTS_IN_FLIGHT = 1024


class Servo:
    def __init__(self, joint: int, servo_id: int, units_per_nm: float) -> None:
        self.joint, self.id = joint, servo_id
        self.units_per_nm = units_per_nm
        """Goal current for one N·m at the joint, signed."""
        self.limit_nm = 0.0
        self.position_rad = 0.0
        """Of the horn, as the servo counts it."""
        self.needs_reboot = False
        self.forget_session()

    def forget_session(self) -> None:
        self.settings = codec.Settings(0, 0, 0, 0, 0, 0, 0, 0, 0)
        self.state = codec.State(0, 0, 0, 0, 0, 0, 0, 0)
        self.reported_s = {codec.SETTINGS: -math.inf, codec.STATE: -math.inf}
        self.requests: deque[tuple[float, float]] = deque(maxlen=MAX_REQUESTS_IN_FLIGHT)
        """When each read's reply should reach the host, and when the read reached the servo."""
        self._asked_s = -math.inf

    def asked_s(self, now_s: float) -> float:
        """Replies carry no time or number: one that arrives now answers the last read that it could."""
        while self.requests and self.requests[0][0] <= now_s:
            self._asked_s = self.requests.popleft()[1]
        return self._asked_s

    def goal_current(self, torque_nm: float) -> int:
        """Beyond its limit a servo would refuse the goal without a word, and keep the last."""
        if not math.isfinite(torque_nm):
            return 0
        return int(max(-self.limit_nm, min(torque_nm, self.limit_nm)) * self.units_per_nm)

    def check_settings(self, ids: Collection[int]) -> None:
        if self.settings.model not in codec.MODELS:
            raise DeviceError(
                f"servo {self.id} is model {self.settings.model}, for which gazed knows no current mode "
                f"in units of 2.69 mA of winding current. Use one of {', '.join(codec.MODELS.values())}."
            )
        if self.settings.firmware < codec.FIRST_FIRMWARE_WITH_WATCHDOG:
            raise DeviceError(
                f"servo {self.id} has firmware {self.settings.firmware}, which has no bus watchdog. "
                "Update it with Dynamixel Wizard."
            )
        if self.settings.secondary_id != self.id and self.settings.secondary_id in ids:
            raise DeviceError(
                f"servo {self.id} has Secondary ID {self.settings.secondary_id}, so it would obey "
                "another joint's commands. Set that to 255."
            )
        if self.settings.drive_mode & codec.SLAVE_MODE:
            raise DeviceError(f"servo {self.id} is in slave mode. Clear bit 1 of its Drive Mode.")
        if self.settings.homing_offset:
            raise DeviceError(
                f"servo {self.id} has a homing offset, which can make it move when its watchdog trips. "
                "Set Homing Offset to 0 and use zero_counts."
            )

    def check_hardware(self) -> None:
        if error := self.state.hardware_error:
            self.needs_reboot = True
            names = [name for bit, name in codec.HARDWARE_ERRORS.items() if error & bit]
            raise DeviceError(
                f"servo {self.id} reports a hardware error: {', '.join(names) or hex(error)}. "
                "Remove the cause; the servo is being rebooted to clear it.",
                Cause.OVERHEATING if "overheating" in names else Cause.DEVICE_FAULT,
            )
