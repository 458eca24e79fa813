"""What the driver knows of one servo."""

import math
from collections import deque
from collections.abc import Collection

from ...config.devices.dynamixel import DynamixelSection
from ...rt_loop.faults import Cause, DeviceError
from . import codec

MAX_REQUESTS_IN_FLIGHT = 1024


class Servo:
    """In current mode. Its effort is N·m at the joint."""

    MODE, GOAL, MODELS = codec.CURRENT_MODE, codec.GOAL_CURRENT, codec.MODELS
    LACKS = "current mode in units of 2.69 mA of winding current"

    def __init__(self, section: DynamixelSection, joint: int, torque_limit_nm: float) -> None:
        self.joint, self.id, self._torque_limit_nm = joint, section.ids[joint], torque_limit_nm
        self.ratio = section.motor_per_joint[joint]
        self.nm_per_a = abs(self.ratio) * section.torque_constant_nm_a[joint]
        self.a_per_unit = math.copysign(codec.AMPERES_PER_UNIT, self.ratio)
        """Of the reported current. Both are at the joint."""
        self.limit = 0.0
        """Of its effort."""
        self.position_rad = 0.0
        """Of the horn, as the servo counts it."""
        self.needs_reboot = False
        self.forget_session()

    def forget_session(self) -> None:
        self.settings = codec.Settings(*bytes(len(codec.Settings._fields)))
        self.state = codec.State(*bytes(len(codec.State._fields)))
        self.reported_s = {codec.SETTINGS: -math.inf, codec.STATE: -math.inf}
        self.requests: deque[tuple[float, float]] = deque(maxlen=MAX_REQUESTS_IN_FLIGHT)
        """When each read's reply should reach the host, and when the read reached the servo."""
        self._asked_s = -math.inf

    def asked_s(self, now_s: float) -> float:
        """Replies carry no time or number: one that arrives now answers the last read that it could."""
        while self.requests and self.requests[0][0] <= now_s:
            self._asked_s = self.requests.popleft()[1]
        return self._asked_s

    def holds_no_goal(self) -> bool:
        return self.state.goal_current == 0

    def take_limits(self) -> None:
        self.limit = min(
            self.settings.current_limit * codec.AMPERES_PER_UNIT * self.nm_per_a, self._torque_limit_nm
        )

    def ram_settings(self) -> list[tuple[codec.Item, str, int]]:
        """What its mode needs, each with its name in `state`."""
        return []

    def goal(self, effort: float) -> int:
        """Beyond its limit a servo would refuse the goal without a word, and keep the last."""
        return self._in_units(max(-self.limit, min(effort, self.limit))) if math.isfinite(effort) else 0

    def _in_units(self, effort: float) -> int:
        return int(effort / (self.nm_per_a * self.a_per_unit))

    def check_settings(self, ids: Collection[int]) -> None:
        if self.settings.model not in self.MODELS:
            remedy = 'Set devices.joints.command to "speed", as the preset pantilt-speed does'
            if self.settings.model not in codec.LOAD_MODELS:
                remedy = f"Use one of {', '.join(self.MODELS.values())}"
            raise DeviceError(
                f"servo {self.id} is model {self.settings.model}, for which gazed knows no {self.LACKS}. "
                f"{remedy}."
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


class SpeedServo(Servo):
    """In velocity mode. Its effort is rad/s at the joint."""

    MODE, GOAL, MODELS = codec.VELOCITY_MODE, codec.GOAL_VELOCITY, codec.MODELS | codec.LOAD_MODELS
    LACKS = "control table"

    def __init__(self, section: DynamixelSection, joint: int, torque_limit_nm: float) -> None:
        super().__init__(section, joint, torque_limit_nm)
        assert section.stall_torque_nm
        self._stall_nm = abs(self.ratio) * section.stall_torque_nm[joint]

    def holds_no_goal(self) -> bool:
        return self.state.goal_velocity == 0

    def take_limits(self) -> None:
        self.limit = self.settings.velocity_limit * codec.RAD_S_PER_UNIT / abs(self.ratio)
        load_a = self._stall_nm / self.nm_per_a / codec.FULL_LOAD
        unit_a = load_a if self.settings.model in codec.LOAD_MODELS else codec.AMPERES_PER_UNIT
        self.a_per_unit = math.copysign(unit_a, self.ratio)

    def ram_settings(self) -> list[tuple[codec.Item, str, int]]:
        """In this mode only the duty bounds the torque, and a profile would add to the lag."""
        pwm = min(int(codec.FULL_PWM * self._torque_limit_nm / self._stall_nm), self.settings.pwm_limit)
        return [(codec.GOAL_PWM, "goal_pwm", pwm), (codec.PROFILE_ACCELERATION, "profile_acceleration", 0)]

    def _in_units(self, effort: float) -> int:
        return round(effort * self.ratio / codec.RAD_S_PER_UNIT)
