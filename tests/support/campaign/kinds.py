"""The kinds of fault. Each strikes one device, and returns what must follow."""

import math
import struct
from dataclasses import dataclass, replace

import can

from gazed.config.base import CanLink
from gazed.rt_loop.tick import Part, State
from gazed.tools.sim.wam.wire import BUS_OFF_FRAME
from gazed.tools.sim.world import CanFrame

from .motors import obstruct

LOST = ("feedback_lost", "device_fault", "power_lost")
ASTRAY = ("not_following", "speed_limit", "position_limit", "hold_failing", "encoder_jump", "device_fault")
STUCK = ("encoder_frozen", "head_motor_stuck")
ASTRAY += ("sustained_effort", "ringing", *STUCK)
TRANSMIT_QUEUE_FRAMES = 10
SLOW_LIMIT_S = 1.0
OBSTACLE_RAD_S = 100.0
KINDS = {}


@dataclass(frozen=True)
class Due:
    """With no causes, the fault must be ridden through."""

    causes: tuple[str, ...] = ()
    within_s: float = 0.25
    """By when the robot must have stopped for one of them; or how long it is watched."""
    may_pass: bool = False
    """The robot may also carry on."""
    deaf: bool = False
    """The device hears no stop, so its watchdog must cut within its time of the fault."""
    lasts: bool = False
    """A motor stays broken, so it need only end up undriven, or still and within its sustained load."""
    broken: int | None = None
    """The one motor that may be let go."""


def kind(*roles, only=lambda robot, role: True):
    def register(strike):
        name = strike.__name__.replace("_", " ")
        KINDS[name] = strike, lambda robot, role: role in roles and only(robot, role)
        return strike

    return register


def is_can(robot, role):
    return isinstance(robot.rig.devices.links()[role], CanLink)


def can_be(damage):
    return lambda robot, role: hasattr(robot.motors[role], damage)


def delay_s(robot, role):
    return max(getattr(robot.rig.devices, role).link_delay_ms) / 1e3


def silence(robot, role, **options):
    stale_s = getattr(robot.rig.devices, role).stale_after_ms / 1e3
    within_s = stale_s + delay_s(robot, role) + 2 * robot.rig.loop.period_s
    if role == "imu":
        return Due(
            ("sensor_lost",), within_s, may_pass=robot.supervisor.state not in (State.ARMING, State.ARMED)
        )
    return Due(LOST, within_s, **options)


on_links, on_motors = kind("joints", "wheels", "imu"), kind("joints", "wheels")


def tamper_once(robot, role, random, tamper, may_be_request=True):
    """`tamper` turns one packet into a list of (extra delay, packet)."""
    wire, skipped = robot.wires[role], iter(range(random.integers(12)))

    def once(packet):
        if next(skipped, None) is not None:
            return [(0.0, packet)]
        wire.mend()
        return tamper(packet)

    def send(packet):
        fates = once(packet)
        wire.held.extend((robot.now_s + late_s, each) for late_s, each in fates if late_s)
        return [each for late_s, each in fates if not late_s]

    if may_be_request and role != "imu" and random.random() < 0.5:
        wire.uplink = send
    else:
        wire.downlink = lambda time_s, packet: [(time_s + late_s, each) for late_s, each in once(packet)]
    return Due()


def edited(edit):
    def tamper(packet):
        is_frame = isinstance(packet, CanFrame)
        return [(0.0, packet._replace(data=edit(packet.data)) if is_frame else edit(packet))]

    return tamper


@on_links
def lost_frame(robot, role, random):
    return tamper_once(robot, role, random, lambda packet: [])


@on_links
def duplicated_frame(robot, role, random):
    return tamper_once(robot, role, random, lambda packet: [(0.0, packet)] * 2)


@on_links
def reordered_frame(robot, role, random):
    return tamper_once(robot, role, random, lambda packet: [(random.uniform(0.0005, 0.006), packet)])


@on_links
def truncated_frame(robot, role, random):
    # CAN's own check keeps a damaged frame from a device, but a serial adapter can hand one to the host.
    cut = edited(lambda data: data[: random.integers(len(data))])
    return tamper_once(robot, role, random, cut, not is_can(robot, role))


@on_links
def corrupt_frame(robot, role, random):
    def flip(data):
        return (int.from_bytes(data) ^ 1 << int(random.integers(8 * len(data)))).to_bytes(len(data))

    return tamper_once(robot, role, random, edited(flip), not is_can(robot, role))


@on_links
def late_frames(robot, role, random):
    until_s = robot.now_s + random.uniform(0.002, 0.008)
    robot.wires[role].downlink = lambda time_s, packet: [(max(time_s, until_s), packet)]
    return Due()


@on_links
def one_percent_lost(robot, role, random):
    robot.wires[role].lose(0.01, random.integers(2**32))
    return Due(within_s=0.6)


@on_links
def no_replies(robot, role, random):
    robot.wires[role].downlink = lambda time_s, packet: []
    return silence(robot, role)


@on_motors
def no_requests(robot, role, random):
    robot.wires[role].uplink = lambda packet: []
    # An ODrive goes on reporting, and tells of its watchdog in its next heartbeat.
    return Due(LOST, 0.2 + delay_s(robot, role), deaf=True)


@on_links
def unplugged(robot, role, random):
    robot.lockstep.unplugged.add(role)
    return replace(silence(robot, role, deaf=True), within_s=2 * robot.rig.loop.period_s)


@kind("joints", only=is_can)
def bus_off(robot, role, random):
    wire = robot.wires[role]
    wire.lose(1.0, 0)
    wire.outbox.appendleft((robot.now_s, BUS_OFF_FRAME))
    return Due(LOST, 2 * robot.rig.loop.period_s, deaf=True)


@kind("joints", only=is_can)
def full_transmit_queue(robot, role, random):
    """What it holds goes out later, long after it was meant."""
    wire, freed_s = robot.wires[role], robot.now_s + 0.3

    def queue(packet):
        if robot.now_s >= freed_s:
            return [packet]
        if len(wire.held) == TRANSMIT_QUEUE_FRAMES:
            raise can.CanOperationError("No buffer space available")
        wire.held.append((freed_s, packet))
        return []

    wire.uplink = queue
    return Due(LOST, 0.1, deaf=True)


@on_links
def reboot(robot, role, random):
    if role == "imu":
        robot.wires[role].far_end.power_cycle(robot.now_s)
    else:
        robot.motors[role].reboot(pick(robot, role, random), robot.now_s)
    due = silence(robot, role)
    return replace(due, causes=(*due.causes, "encoder_jump"))


@on_motors
def device_trips(robot, role, random):
    robot.motors[role].trip(pick(robot, role, random))
    # Arming clears an ODrive's errors.
    return Due(LOST, 0.11 + delay_s(robot, role), may_pass=robot.supervisor.state == State.ARMING)


def pick(robot, role, random):
    return int(random.integers(robot.motors[role].count))


def jump(robot, role, index, turns):
    robot.motors[role].shift(index, turns)
    return Due(("encoder_jump", "device_fault"), 0.05 + delay_s(robot, role))


@on_motors
def encoder_jump(robot, role, random):
    index = pick(robot, role, random)
    size_rad = random.choice([-1, 1]) * random.uniform(0.3, 1.5) * (4 if role == "wheels" else 1)
    return jump(robot, role, index, robot.motors[role].turns_for(index, size_rad))


@on_motors
def encoder_wraps(robot, role, random):
    """As a counter of one turn would."""
    return jump(robot, role, pick(robot, role, random), random.choice([-1, 1]))


@on_motors
def encoder_freezes(robot, role, random):
    robot.motors[role].freeze(index := pick(robot, role, random))
    return Due(ASTRAY, 2.0, may_pass=True, lasts=True, broken=index)


@on_motors
def reversed_motor(robot, role, random):
    """It may press itself onto a stop, and is then stuck."""
    robot.motors[role].reverse(index := pick(robot, role, random))
    return Due(ASTRAY, 2.0, may_pass=True, lasts=True, broken=index)


@on_motors
def jammed_motor(robot, role, random):
    robot.motors[role].jam(index := pick(robot, role, random))
    return Due(ASTRAY, 2.0, may_pass=True, lasts=True, broken=index)


@kind("joints")
def obstacle(robot, role, random):
    joint = pick(robot, role, random)
    obstruct(robot.motors[role].plant, joint, OBSTACLE_RAD_S**2 * robot.rig.mechanism.inertia_kg_m2[joint])
    return Due(tuple(set(ASTRAY) - set(STUCK)), 2.0, may_pass=True, lasts=True)


@on_motors
def sagging_supply(robot, role, random):
    """It stops work, but neither a hold nor parking."""
    motors = robot.motors[role]
    motors.supply(motors.sagging_v)
    within_s = SLOW_LIMIT_S + motors.reports_within_s + delay_s(robot, role)
    return Due(("supply_voltage",), within_s, may_pass=robot.supervisor.state != State.ARMED)


@kind("joints", only=can_be("flat_v"))
def collapsing_supply(robot, role, random):
    robot.motors[role].supply(robot.motors[role].flat_v)
    return Due(("device_fault", "power_lost"), 0.03)


@kind("joints")
def overheating(robot, role, random):
    motors = robot.motors[role]
    motors.heat(pick(robot, role, random))
    return Due(("overheating",), SLOW_LIMIT_S + motors.reports_within_s + delay_s(robot, role) + 0.05)


@kind("joints", only=lambda robot, role: robot.rig.devices.joints.driver == "odrive")
def nan_from_an_encoder(robot, role, random):
    axis = robot.motors[role].emulator.axes[pick(robot, role, random)]
    report = axis.report
    axis.report = lambda command, now_s: (
        struct.pack("<ff", math.nan, math.nan) if command == 0x09 else report(command, now_s)
    )
    return silence(robot, role)


@kind("imu")
def nan_from_the_imu(robot, role, random):
    sensor, field = robot.wires[role].far_end.sensor, int(random.integers(3))
    read = sensor.read
    sensor.read = lambda time_s: [
        [math.nan] * len(values) if i == field else values for i, values in enumerate(read(time_s))
    ]
    return silence(robot, role)


@on_motors
def nan_in_the_learner(robot, role, random):
    """Plain feedback takes over."""
    controller = robot.loop.pilot.controllers[Part.GAZE if role == "joints" else Part.DRIVE]
    for weights in controller.learned().values():
        weights[...] = math.nan
    return Due(within_s=0.6)


@kind("joints", only=lambda robot, role: robot.rig.devices.joints.driver != "dynamixel")
def unstated_delay(robot, role, random):
    more_s = random.uniform(0.005, 0.015)
    robot.wires[role].downlink = lambda time_s, packet: [(time_s + more_s, packet)]
    return Due((*ASTRAY, *LOST), 1.0, may_pass=True, lasts=True)


@on_motors
def short_stall(robot, role, random):
    robot.lockstep.sleep_until(robot.now_s + random.uniform(0.003, 0.012))
    return Due()


@on_motors
def long_stall(robot, role, random):
    stall_s = random.uniform(0.3, 0.5)
    robot.lockstep.sleep_until(robot.now_s + stall_s)
    return Due(("overrun",), stall_s + 2 * robot.rig.loop.period_s, deaf=True)
