"""Takes a sound robot through its states. At drawn instants a forked copy of it suffers a fault."""

import gc
import itertools
import json
import os
import traceback

import numpy as np

from gazed.rt_loop.tick import Phase, State

from .kinds import KINDS
from .robot import Robot
from .verdict import Trial

STATES = ("arming", "unfolding", "tracking", "holding", "parking")
TRACKING_S, HOLDING_S, ACCELERATING_S, LONGEST_S = 5.0, 1.5, 0.4, 90.0


def in_a_copy(work):
    """Drivers are generators and the plant is MuJoCo's, so only a fork can copy them."""
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            gc.disable()
            os.write(writer, json.dumps(work()).encode())
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as answer:
        text = answer.read()
    os.waitpid(pid, 0)
    return json.loads(text)


def states_of(robot):
    """Starts each state, and yields its name and a test for its end. Wheels accelerate, drive and brake."""
    supervisor, has_joints = robot.supervisor, "joints" in robot.motors

    def after(duration_s):
        end_s = robot.now_s + duration_s
        return lambda: robot.now_s >= end_s

    assert robot.tick_until(robot.is_connected, LONGEST_S)
    if has_joints and not robot.loop.devices["joints"].zeroed:
        supervisor.home()
    assert robot.tick_until(lambda: not supervisor.obstacle(), LONGEST_S)
    supervisor.arm()
    yield "arming", lambda: supervisor.state != State.ARMING
    yield "unfolding", (lambda: robot.phase() == Phase.TRACKING) if has_joints else after(ACCELERATING_S)
    yield "tracking", after(TRACKING_S)
    assert not supervisor.faults, supervisor.faults
    supervisor.estop()
    yield "holding", after(HOLDING_S)
    assert len(supervisor.faults) == 1, supervisor.faults
    supervisor.reset()
    if not has_joints:
        assert robot.arm()
        robot.send_goal()
        robot.tick_for(1.0)
    supervisor.disarm()
    yield "parking", lambda: not supervisor.powered
    assert not supervisor.faults, supervisor.faults


def campaign(name, seed, chosen=lambda number, state, kind: True, until=STATES[-1]):
    """Yields a report on every kind of fault, on every device that it fits, in every state."""
    random, numbers = np.random.default_rng([seed, *name.encode()]), itertools.count()
    with Robot(name, seed) as robot:
        blows = [
            (kind, role) for kind, (_, fits) in KINDS.items() for role in robot.wires if fits(robot, role)
        ]
        for state, has_ended in states_of(robot):
            start_s = robot.now_s
            end_s = in_a_copy(lambda ended=has_ended: robot.tick_until(ended, LONGEST_S) and robot.now_s)
            instants_s = random.uniform(start_s, end_s - robot.rig.loop.period_s, len(blows))
            for at_s, (kind, role) in sorted(zip(instants_s, blows, strict=True)):
                number = next(numbers)
                if chosen(number, state, kind):
                    robot.tick_for(at_s - robot.rig.loop.period_s - robot.now_s)
                    dice = np.random.default_rng([seed, number])
                    report = in_a_copy(lambda k=kind, r=role, d=dice: Trial(robot, k, r, d).report())
                    yield {
                        "rig": name,
                        "seed": seed,
                        "number": number,
                        "state": state,
                        "kind": kind,
                        "role": role,
                    } | report
            if state == until:
                return
            assert robot.tick_until(has_ended, LONGEST_S)
