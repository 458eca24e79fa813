"""The daemon as a whole, in real processes."""

import contextlib
import ctypes
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from gazed.config.errors import Refusal
from gazed.daemon.client import signal_stop
from gazed.daemon.recording.reader import read_columns
from gazed.rt_loop.tick import Mode, Part
from support.daemon import GENTLE_WAM, Station, causes, eventually, with_station

pytestmark = pytest.mark.slow
PR_CAPBSET_DROP, CAP_SYS_NICE = 24, 23
# The daemon, on a disk that hangs for as long as a certain file exists.
ON_A_STALLING_DISK = """
import os, sys, time
from gazed.tools.cli.main import main

def stall(descriptor, flag=sys.argv.pop(1), sync=os.fsync):
    while os.path.exists(flag):
        open(flag + ".hit", "w").close()
        time.sleep(0.05)
    sync(descriptor)

os.fsync = os.fdatasync = stall
sys.exit(main())
"""


@with_station
def test_a_timed_run_arms_parks_reports_and_replays_exactly(station):
    record = station.folder / "run.mcap"
    options = (*GENTLE_WAM, "--law=pid", "--delay-ms=80", "--seed=1000", "--record", record, "--json")
    station.run(station.rig("wam"), "--sim", "--arm", "--duration=4", *options, stdout=subprocess.PIPE)
    station.until(lambda s: s["state"] == "armed")
    station.client.look(1, 0.5, 0.5)
    station.client.set({"gaze.kp_scale": 0.9})
    summary = json.loads(station.daemon.communicate(timeout=60)[0])
    assert (station.daemon.returncode, summary["faults"], summary["rate_hz"]) == (0, [], 500)
    assert {"p50", "p99", "p999", "max"} <= summary["wake_latency_us"].keys() & summary["tick_cpu_us"].keys()
    assert read_columns(record, ["mode"])[1]["mode"][:, Part.GAZE].max() == Mode.PARK
    replayed = json.loads(station.gazed("replay", record, "--json").stdout)
    assert (replayed["ticks"], replayed["max_abs_difference"]) == (summary["ticks"], 0)
    station.assert_nothing_left()


@with_station
def test_a_timed_run_with_a_fault_fails_and_the_next_simulation_starts_afresh(station):
    station.run(station.rig("rover"), "--sim", "--duration=2")
    station.client.estop()
    assert station.daemon.wait(60) == 1
    assert station.run(station.rig("rover"), "--sim")["state"] == "disarmed"


@with_station
def test_ctrl_c_reaches_only_the_daemon_which_parks_and_exits(station):
    station.run(station.rig("rover", camera=True), "--sim", "--arm", start_new_session=True)
    station.until(lambda s: s["state"] == "armed")
    samples = station.client.subscribe()
    next(samples)
    os.killpg(station.daemon.pid, signal.SIGINT)
    *_, last = samples
    assert (last["state"], last["exiting"], station.daemon.wait(60)) == ("disarmed", True, 0)
    station.assert_nothing_left()
    assert not station.socket.exists()


@pytest.mark.parametrize("victim", ["daemon_pid", "loop_pid"])
@with_station
def test_no_simulator_or_camera_outlives_a_killed_process(station, victim):
    station.run(station.rig("rover", camera=True), "--sim", "--arm")
    os.kill(station.until(lambda s: s["state"] == "armed")[victim], signal.SIGKILL)
    station.assert_nothing_left()
    assert causes(station.run(station.rig("rover"), "--sim")) == [victim.replace("pid", "lost")]
    assert not (station.state / "rover").exists(), "the real rover's state was touched"


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGTERM])
@with_station
def test_nothing_outlives_a_daemon_that_is_ended_while_it_compiles(station, blow):
    cold = {"NUMBA_CACHE_DIR": str(station.folder / "cache")}
    station.simulate("rover")
    daemon = station.spawn("run", station.rig_file, environment=cold)
    eventually(lambda: "still starting" in station.gazed("status", expect=3).stderr)
    daemon.send_signal(blow)
    station.assert_nothing_left()
    assert "loop running" not in station.log.read_text()


@with_station
def test_arming_at_boot_never_follows_a_crash_or_a_fault(station):
    station.simulate("rover", "--set=daemon.arm_at_boot=true")
    station.run()
    status = station.until(lambda s: s["state"] == "armed")
    # As in a power cut, neither process has a last word.
    for blow in (signal.SIGSTOP, signal.SIGKILL):
        for process in ("daemon_pid", "loop_pid"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(status[process], blow)
    station.daemon.wait()
    assert causes(station.run()) == ["unclean_exit"]
    station.gazed("stop")
    assert causes(station.run()) == ["unclean_exit"]
    station.gazed("reset")
    time.sleep(0.5)
    assert station.client.status()["state"] == "disarmed"
    station.gazed("stop")
    station.run()
    station.until(lambda s: s["state"] == "armed")


@with_station
def test_systemd_hears_ready_then_stopping_and_a_watchdog_only_while_the_loop_ticks(station):
    address, heard = f"gazed-test-{os.getpid()}", []

    def listen():
        with contextlib.suppress(BlockingIOError):
            while True:
                heard.extend(systemd.recv(4096, socket.MSG_DONTWAIT).decode().split("\n"))
        return heard

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{address}")
        words = ("run", station.rig("rover"), "--sim", "--set=daemon.loop_silent_after_ms=60000")
        daemon = station.spawn(*words, environment={"NOTIFY_SOCKET": f"@{address}"})
        eventually(lambda: {"READY=1", "WATCHDOG=1", "STATUS=disarmed"} <= set(listen()), 240)
        assert heard[0].startswith("EXTEND_TIMEOUT_USEC=")
        loop_pid = station.client.status()["loop_pid"]
        os.kill(loop_pid, signal.SIGSTOP)
        for _ in range(2):
            listen().clear()
            time.sleep(0.7)
        assert "WATCHDOG=1" not in listen()
        os.kill(loop_pid, signal.SIGCONT)
        station.client.estop()
        eventually(lambda: any(line.startswith("STATUS=fault; estop") for line in listen()))
        daemon.terminate()
        eventually(lambda: "STOPPING=1" in listen())
    assert daemon.wait(60) == 0, "systemd would restart a daemon that was asked to stop"


@with_station
def test_a_second_daemon_is_refused_on_the_same_socket_or_device(station):
    station.simulate("rover")
    first = station.run()
    assert "already runs" in station.gazed("run", station.rig_file, expect=1).stderr
    with Station(station.folder / "other") as other:
        assert "already drives" in other.gazed("run", station.rig_file, expect=1).stderr
    assert station.client.status()["loop_pid"] == first["loop_pid"]


@with_station
def test_a_real_rig_is_not_armed_without_real_time_priority(station):
    def forgo_priority():
        resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))
        ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_SYS_NICE, 0, 0, 0)

    station.simulate("rover")
    status = station.run("--set=simulated=false", "--arm", preexec_fn=forgo_priority)
    assert "real-time priority" in status["warnings"][0]
    assert "real-time priority" in station.gazed("arm", expect=1).stderr
    assert station.client.status()["state"] == "disarmed"


@with_station
def test_a_blocked_disk_delays_neither_estop_nor_heartbeats_and_prevents_arming(station):
    flag, record = station.folder / "stall", station.folder / "run.mcap"
    station.run(
        station.rig("rover"),
        "--sim",
        "--record",
        record,
        program=[sys.executable, "-c", ON_A_STALLING_DISK, flag],
    )
    station.gazed("arm")
    station.client.drive(0.3, 0, lasts_s=60)
    flag.touch()
    eventually(flag.with_suffix(".hit").exists)
    time.sleep(2)
    assert station.client.status()["state"] == "armed"
    assert signal_stop(station.socket, cut=False)
    reached_s = time.monotonic()
    assert causes(station.client.estop()) == ["estop"]
    station.client.reset()
    station.gazed("disarm")
    with pytest.raises(Refusal, match="the disk does not answer"):
        station.client.arm()
    flag.unlink()
    station.gazed("stop")
    ticks = read_columns(record, ["time_s", "mode"])[1]
    running = ticks["mode"][:, Part.DRIVE] == Mode.RUN
    assert running.any()
    assert np.count_nonzero(running & (ticks["time_s"] > reached_s)) < 2
