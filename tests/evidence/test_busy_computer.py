"""An armed robot works on while its computer compiles. It needs real-time priority, and takes the machine."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import pytest

from support.daemon import with_station

JOBS, WORKS_FOR_S = 16, 60.0
SOURCE = "".join(
    f"double f{i}(double x) {{ for (int k = 0; k < 9; k++) x = x * {i}.5 + k; return x; }}\n"
    for i in range(3000)
)
COMPILE = 'while :; do cc -O2 -c "$0" -o "$0.$$.o" || exit; done'
BURSTS = """
import os, sys, time
size = min(os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4, 1 << 30)
while True:
    block = b"x" * size
    with open(sys.argv[1], "wb") as file:
        file.write(memoryview(block)[: 1 << 27])
        os.fsync(file.fileno())
    del block
    time.sleep(2)
"""


@contextlib.contextmanager
def busy(folder):
    (source := folder / "work.c").write_text(SOURCE)
    commands = [["sh", "-c", COMPILE, source]] * JOBS + [[sys.executable, "-c", BURSTS, folder / "burst"]]
    jobs = [subprocess.Popen(command, start_new_session=True) for command in commands]
    try:
        yield
        assert [job.poll() for job in jobs] == [None] * len(jobs), "the load ended early"
    finally:
        for job in jobs:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
            job.wait()


@pytest.mark.evidence
@pytest.mark.alone
@pytest.mark.timeout(1500)
@pytest.mark.parametrize("rig", ["wam", "pantilt", "pantilt-serial", "rover", "scout"])
@with_station
def test_an_armed_robot_works_on_under_compile_jobs(station, rig):
    station.simulate(rig, is_patient=False)
    if not station.run("--arm")["grants"]["priority"]:
        pytest.skip("this user may not take real-time priority")
    status = station.until(lambda s: s["state"] == "armed")
    if "gaze" in status["parts"]:
        station.until(lambda s: s["parts"]["gaze"]["phase"] == "tracking")
    with busy(station.folder):
        end_s = time.monotonic() + WORKS_FOR_S
        while time.monotonic() < end_s:
            status = (
                station.client.drive(0.2, 0.5, 10) if "drive" in status["parts"] else station.client.status()
            )
            assert (status["state"], status["faults"], status["pauses"]) == ("armed", [], 0)
            time.sleep(1)
    print(f"{rig}: {status['missed_ticks']} ticks missed, {status['dropped_ticks']} unrecorded")
    station.gazed("stop")
