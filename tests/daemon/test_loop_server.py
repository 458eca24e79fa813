"""The loop's side of the link, on a virtual clock, so that every tick can be counted."""

import contextlib
import gc
import json
import os
import socket
import time

import numpy as np
import pytest

from gazed.config.load import load_rig
from gazed.daemon import protocol
from gazed.daemon.loop_server import LoopServer
from gazed.daemon.messages import HEARTBEAT, LEARNED, MAX_PACKET_BYTES, STATE, TICKS_TAG
from gazed.daemon.snapshot import SnapshotReader
from gazed.rt_loop.faults import Cause
from gazed.rt_loop.tick import TICK, Mode, Part
from gazed.tools.cli.status import describe
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rigs import Setting, build_world

both_rigs = pytest.mark.parametrize("attended", ["wam", "rover"], indirect=True)
rover = pytest.mark.parametrize("attended", ["rover"], indirect=True)


class Attended:
    """An armed, moving robot, with the test as its daemon."""

    def __init__(self, name, stack):
        rig = load_rig(name)
        self.run = stack.enter_context(Run(rig, build_world(rig, Setting(seed=1000), with_camera=False)))
        self.part = Part.GAZE if rig.mechanism else Part.DRIVE
        self.link, loops_end = map(stack.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET))
        self.stopper, receiver = map(stack.enter_context, socket.socketpair(type=socket.SOCK_DGRAM))
        self.link.setblocking(False)
        memory_fd = os.memfd_create("snapshot")
        stack.callback(os.close, memory_fd)
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind("")
        listener.listen()
        self.address = listener.getsockname()
        self.server = LoopServer(self.run.loop, loops_end, receiver, memory_fd, listener)
        self.server.report_ready(grants={"priority": False})
        self.snapshots = SnapshotReader(memory_fd, self.received()[0]["arrays"])
        assert self.run.arm()
        if rig.chassis:
            self.send(command="drive", speed_m_s=0.4, turn_rad_s=0, lasts_s=60)
        self.tick(round(0.7 * rig.loop.rate_hz))
        self.received()

    @property
    def mode(self):
        return self.run.ticks["mode"][0, self.part]

    def send(self, **command):
        self.link.send(protocol.encode(command))

    def tick(self, count=1, beat=True):
        for _ in range(count):
            if beat:
                self.link.send(HEARTBEAT)
            self.run.loop.step(self.server.take_commands, self.server.publish)

    def received(self):
        found = []
        with contextlib.suppress(BlockingIOError):
            while packet := self.link.recv(MAX_PACKET_BYTES):
                is_ticks = packet.startswith(TICKS_TAG)
                found += [
                    {"kind": "ticks", "records": np.frombuffer(packet[1:], TICK)}
                    if is_ticks
                    else json.loads(packet)
                ]
        return found

    def ask(self, **command):
        self.send(**command)
        self.tick()
        return next(message for message in self.received() if message["kind"] == "reply")


@pytest.fixture
def attended(request):
    with contextlib.ExitStack() as stack:
        yield Attended(request.param, stack)


@both_rigs
def test_a_stop_datagram_acts_in_the_next_tick_past_a_queue_of_commands_and_a_full_outbox(attended):
    attended.tick(600)
    for _ in range(50):
        attended.send(command="set", values={"daemon.telemetry_rate_hz": 5.0})
    attended.stopper.send(protocol.HOLD)
    attended.tick(beat=False)
    assert attended.mode == Mode.HOLD
    attended.stopper.send(protocol.CUT)
    attended.tick(beat=False)
    assert attended.mode == Mode.OFF
    assert not attended.run.ticks["effort"].any()


@rover
def test_a_daemon_that_does_not_read_loses_counted_ticks_but_no_fault_or_reply(attended):
    before = attended.run.loop.tick_count
    attended.tick(1000)
    attended.send(command="estop", cut=False)
    attended.tick(10)
    messages = attended.received()
    for _ in range(60):
        attended.tick()
        messages += attended.received()
    attended.server.report_finished()
    messages += attended.received()
    assert [m["fault"]["cause"] for m in messages if m["kind"] == "fault"] == ["estop"]
    assert sum(m["kind"] == "reply" for m in messages) == 1
    dropped = [m["report"]["dropped_ticks"] for m in messages if m["kind"] == "report"][-1]
    indices = np.concatenate([m["records"]["index"] for m in messages if m["kind"] == "ticks"])
    assert dropped > 0
    assert np.count_nonzero(indices > before) + dropped == attended.run.loop.tick_count - before


@rover
def test_the_wheels_are_undriven_within_300_ms_of_losing_the_daemon(attended):
    assert any(attended.run.world.effort())
    attended.link.close()
    attended.tick(round(0.3 * attended.run.rig.loop.rate_hz), beat=False)
    assert not any(attended.run.world.effort())
    # The loop ends only once it has seen that they do not roll.
    attended.tick(round(2 * attended.run.rig.loop.rate_hz), beat=False)
    assert attended.run.supervisor.finished
    assert attended.run.supervisor.faults[0].cause == Cause.DAEMON_LOST


@both_rigs
@pytest.mark.parametrize("is_stopped", [False, True])
def test_the_robot_holds_while_its_daemon_is_late_and_only_resumes_work(attended, is_stopped):
    loop = attended.run.rig.loop
    if is_stopped:
        attended.ask(command="estop")
    attended.tick(round(loop.daemon_silent_after_ms / 1e3 * loop.rate_hz) + 2, beat=False)
    assert attended.mode == Mode.HOLD
    attended.tick(round(1.2 * loop.park_after_s * loop.rate_hz), beat=False)
    assert attended.mode == Mode.HOLD
    attended.tick()
    assert attended.mode == (Mode.HOLD if is_stopped else Mode.RUN)
    assert len(attended.run.supervisor.faults) == is_stopped


@both_rigs
def test_a_locked_loop_without_its_daemon_answers_and_obeys_its_operator(attended):
    def ask(**request):
        client.sendall(protocol.encode(request | {"expires_s": time.monotonic() + 60}))
        attended.tick(round(0.03 * attended.run.rig.loop.rate_hz), beat=False)
        return json.loads(client.recv(MAX_PACKET_BYTES).splitlines()[-1])

    attended.ask(command="estop")
    attended.link.close()
    attended.server.signalled = True
    with socket.socket(socket.AF_UNIX) as client, socket.socket(socket.AF_UNIX) as mute:
        for each in (mute, client):
            each.connect(attended.address)
        mute.send(b'{"command":')
        status = ask(command="status")["status"]
        assert (status["state"], status["powered"], status["daemon_pid"]) == ("fault", True, 0)
        assert "gazed reset" in "\n".join(describe(status))
        assert [ask(command=name)["error"] for name in ("stop", "disarm", "junk")] == ["refused"] * 2 + [
            "invalid"
        ]
        assert ask(command="reset")["status"]["state"] == "holding"
        assert ask(command="arm")["error"] == "refused"
        attended.tick(round(3 * attended.run.rig.loop.rate_hz), beat=False)
        assert attended.mode == Mode.HOLD
        assert ask(command="disarm")["status"]["state"] == "stopping"
    attended.tick(round(4 * attended.run.rig.loop.rate_hz), beat=False)
    assert attended.run.supervisor.finished


@rover
def test_a_silent_daemon_is_no_fault_while_nothing_is_powered(attended):
    attended.ask(command="disarm")
    attended.tick(50)
    attended.tick(200, beat=False)
    assert not attended.run.supervisor.faults


@rover
def test_a_tick_obeys_one_command_and_its_reply_precedes_its_record(attended):
    for _ in range(3):
        attended.send(command="drive", speed_m_s=0.1, turn_rad_s=0, lasts_s=1)
    first = int(attended.run.ticks["index"][0]) + 1
    attended.tick(6)
    messages = [m for m in attended.received() if m["kind"] in ("reply", "ticks")]
    following = [
        messages[i + 1]["records"]["index"][0] for i, m in enumerate(messages) if m["kind"] == "reply"
    ]
    assert following == [first, first + 1, first + 2]


@rover
def test_a_command_that_expired_in_the_queue_changes_nothing(attended):
    reply = attended.ask(command="set", values={"drive.law": "pi"}, expires_s=time.monotonic() - 1)
    assert (reply["error"], attended.run.loop.pilot.rig.drive.law) == ("refused", "inverse-optimal")
    assert "error" not in attended.ask(
        command="set", values={"drive.law": "pi"}, expires_s=time.monotonic() + 60
    )
    assert attended.run.loop.pilot.rig.drive.law == "pi"


def fields_of(array):
    """Its shape and bytes, without those between a record's fields."""
    clean = np.zeros(array.shape, array.dtype)
    clean[...] = array
    return array.shape, clean.tobytes()


@both_rigs
def test_a_snapshot_is_the_state_after_its_tick(attended):
    attended.ask(command="snapshot")
    pilot = attended.run.loop.pilot
    state, learned = pilot.checkpoint(), {name: array.copy() for name, array in pilot.learned().items()}
    attended.tick(5)
    for prefix, expected in ((STATE, state), (LEARNED, learned)):
        arrays = attended.snapshots.read(prefix)
        assert {n: fields_of(a) for n, a in arrays.items()} == {n: fields_of(a) for n, a in expected.items()}


@both_rigs
def test_commands_and_refusals_leave_no_garbage_for_the_disabled_collector(attended):
    def work():
        attended.ask(command="look", target_m=[1, 0, 1], is_direction=False)
        attended.ask(command="drive", speed_m_s=0.2, turn_rad_s=0, lasts_s=1)
        attended.ask(command="set", values={"gaze.kp_scale": 1.1, "drive.pi.ki_v_rad": 90.0})
        attended.ask(command="home")
        attended.ask(command="snapshot")
        attended.tick(100)
        attended.received()

    work()
    gc.collect()
    gc.disable()
    try:
        work()
        assert gc.collect() == 0
    finally:
        gc.enable()
