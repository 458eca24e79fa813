"""Walks every state that the supervisor can reach, tries every event there, and holds it to the rules.

The rules are stated here from outside, and share no table with the code. Rule 2 is in test_limits.py.
"""

import contextlib
import re
from pathlib import Path

import pytest

from gazed.config.errors import Refusal
from gazed.config.load import load_rig
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.device import Link
from gazed.rt_loop.faults import Cause
from gazed.rt_loop.safety.causes import CAUSES
from gazed.rt_loop.safety.supervisor import Supervisor
from gazed.rt_loop.safety.transitions import NEXT, TRANSITIONS
from gazed.rt_loop.tick import ROLES, TICK, Mode, Part, Phase, State
from support.bare_loop import Motors, lose_daemon

ROOT = Path(__file__).parents[3]
CONTACT = {"estop", "not_following", "position_limit", "speed_limit", "sustained_effort", "tracking_error"}
CONTACT |= {"ringing", "head_motor_stuck", "software_error"}
CANNOT_HOLD = {"feedback_lost", "device_fault", "power_lost", "encoder_jump", "encoder_frozen"}
CANNOT_HOLD |= {"hold_failing", "overheating"}
CUTS_ALL = {"estop_cut", "loop_lost"}
COMMANDS = ("arm", "disarm", "reset", "estop", "estop_cut")
SIGNALS = ("shut_down", "lose_daemon", "daemon late", "daemon back", "an hour passes")
LONG_S = 3600.0


class Robot:
    """A supervisor whose devices take power, and whose parts come to rest, only when an event says so."""

    def __init__(self, rig, history):
        self.ticks, self.now_s, self.is_locked, self.may_work = new_record(TICK), 0.0, False, False
        self.motors = {
            p: Motors(self.ticks, slice(0, 0)) for p, r in ROLES.items() if getattr(rig.devices, r)
        }
        for motors in self.motors.values():
            motors.takes_power = False
        devices = {ROLES[part]: motors for part, motors in self.motors.items()}
        self.supervisor = Supervisor(rig, devices, self.ticks, lambda fault: None)
        for event in history:
            self.undergo(*event)

    def events(self):
        yield from ((name, None) for name in (*COMMANDS, *SIGNALS))
        for part in self.motors:
            yield from ((name, part) for name in ("takes power", "loses power", "comes to rest"))
            yield from ((cause.name.lower(), part) for cause in Cause if cause > Cause.ESTOP_CUT)

    def modes(self):
        return {part: Mode(self.ticks["mode"][0, part]) for part in self.motors}

    def driven(self):
        return {part for part, motors in self.motors.items() if motors.link == Link.POWERED}

    def key(self):
        supervisor = self.supervisor
        is_let_go = any(fault.cause == Cause.HEAD_MOTOR_STUCK for fault in supervisor.faults)
        flags = (bool(supervisor.faults), is_let_go, supervisor.exiting, self.is_locked, self.may_work)
        return supervisor.activity, frozenset(supervisor.parts), frozenset(self.driven()), flags

    def undergo(self, name, part):
        with contextlib.suppress(Refusal):
            self._deliver(name, part)
            # Only the operator's `reset` lifts rule 1, and only `arm` starts work.
            self.is_locked = name in CONTACT or (self.is_locked and name != "reset")
            is_stop = name in ("disarm", "shut_down") or bool(self.supervisor.faults)
            self.may_work = name == "arm" or (self.may_work and not is_stop)
        self.now_s += 0.001
        self.supervisor.update(self.now_s)
        self.ticks["phase"] = Phase.HOLDING

    def _deliver(self, name, part):
        supervisor = self.supervisor
        if name in ("arm", "disarm", "reset", "shut_down"):
            getattr(supervisor, name)()
        elif name in ("estop", "estop_cut"):
            supervisor.estop(name == "estop_cut")
        elif name == "lose_daemon":
            lose_daemon(supervisor)
        elif name.startswith("daemon "):
            supervisor.handle(name)
        elif name == "an hour passes":
            self.now_s += LONG_S
        elif name == "takes power":
            self.motors[part].link = Link.POWERED if part in supervisor.parts else Link.READY
        elif name == "loses power":
            self.motors[part].link = Link.READY
        elif name == "comes to rest":
            self.ticks["phase"][0, part] = Phase.RESTING
        else:
            supervisor.trip(Cause[name.upper()], "a test", part)


def check_step(before, name, part, after):
    modes, supervisor = after.modes(), after.supervisor
    if after.is_locked:
        assert set(modes.values()) <= {Mode.OFF, Mode.HOLD}, "rule 1: it moves"
    if Mode.RUN in modes.values():
        assert after.may_work and not supervisor.faults, "rule 1: it works unasked"
    if name == "reset":
        assert all(mode in (before.modes()[p], Mode.HOLD) for p, mode in modes.items()), "reset moves it"
    has_parked = name == "comes to rest" and before.modes()[part] == Mode.PARK
    has_failed = name in CANNOT_HOLD or name == "loses power"
    due = set(before.motors) if name in CUTS_ALL else {part} if has_failed or has_parked else set()
    assert before.driven() - after.driven() == due & before.driven(), "rules 3 and 4: what is cut"
    assert {p for p, mode in modes.items() if mode != Mode.OFF} == after.driven()
    if name in CONTACT | CANNOT_HOLD or name in ("overrun", "sensor_lost"):
        assert modes.get(Part.GAZE, Mode.OFF) in (Mode.OFF, Mode.HOLD), "a fault must hold at once"
    assert not (after.driven() and supervisor.finished), "it exits, and the watchdog drops the robot"
    assert not after.driven() or (supervisor.powered and supervisor.state != State.DISARMED), "rule 6"


@pytest.mark.parametrize("preset", ["wam", "rover", "scout"])
def test_every_event_in_every_state_keeps_the_rules(preset):
    rig = load_rig(preset)
    histories, taken = [()], set()
    seen = {Robot(rig, ()).key()}
    for history in histories:
        before = Robot(rig, history)
        for event in before.events():
            after = Robot(rig, (*history, event))
            try:
                check_step(before, *event, after)
            except AssertionError as broken:
                raise AssertionError(f"after {history}, {event}: {broken}") from None
            taken.add((before.supervisor.activity, after.supervisor.activity))
            if after.key() not in seen:
                seen.add(after.key())
                histories.append((*history, event))
    print(f"{preset}: {len(seen)} states")
    # With one part, arming passes within a tick.
    assert preset != "scout" or {(before, after) for (before, _), after in NEXT.items()} <= taken


@pytest.mark.parametrize("blow", ["shut_down", "lose_daemon"])
@pytest.mark.parametrize("cause", ["overrun", "sensor_lost", "supply_voltage"])
def test_a_passing_cause_only_delays_a_shutdown(blow, cause):
    at_work = [("arm", None), ("takes power", Part.GAZE)]
    robot = Robot(load_rig("wam"), [*at_work, (blow, None), ("an hour passes", None), (cause, None)])
    assert robot.modes() == {Part.GAZE: Mode.HOLD}
    for event in [("an hour passes", None), ("comes to rest", Part.GAZE), *[("an hour passes", None)] * 5]:
        robot.undergo(*event)
    assert robot.supervisor.finished and not robot.supervisor.was_cut


def table_in_docs(heading):
    text = (ROOT / "docs/safety.md").read_text().split(f"## {heading}\n")[1].split("\n#")[0]
    rows = re.search(r"(^\|.*\n)+", text, re.MULTILINE).group().splitlines()[2:]
    return [[cell.strip() for cell in row.strip("|").split("|")] for row in rows]


def test_the_docs_show_the_same_two_tables():
    assert set(CAUSES) == set(Cause) - {Cause.NONE}
    assert table_in_docs("Causes") == [
        [f"`{cause.name.lower()}`", stop.value, remedy] for cause, (stop, remedy) in CAUSES.items()
    ]
    assert table_in_docs("Transitions") == [
        [event, ", ".join(each.name.lower() for each in befores), after.name.lower()]
        for event, befores, after in TRANSITIONS
    ]
