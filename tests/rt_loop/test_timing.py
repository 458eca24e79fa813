import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from gazed.rt_loop import clock as clock_module
from gazed.rt_loop.clock import MonotonicClock
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.tick import TICK
from gazed.rt_loop.timing import TickTiming


def test_quantiles_are_within_a_bin_of_the_true_ones():
    durations_s = np.random.default_rng(0).lognormal(-10, 1, 20_000)
    timing = TickTiming(ticks := new_record(TICK))
    for duration_s in durations_s:
        ticks["wake_latency_s"], ticks["time_s"], ticks["written_s"] = duration_s, 1.0, 1 + 2 * duration_s
        timing.add(3 * duration_s)
    expected = 1e6 * np.array([*np.quantile(durations_s, [0.5, 0.99, 0.999, 1]), durations_s.mean()])
    for name, factor in (("wake_latency_us", 1), ("read_to_write_us", 2), ("tick_cpu_us", 3)):
        assert list(timing.summary()[name].values()) == pytest.approx(factor * expected, rel=0.03)


def test_no_durations_read_as_zero():
    assert set(TickTiming(new_record(TICK)).summary()["tick_cpu_us"].values()) == {0}


def test_a_sleep_never_ends_early():
    clock = MonotonicClock(150e-6)
    for wait_s in (-1, 0, 1e-4, 2e-3):
        deadline_s = clock.now() + wait_s
        clock.sleep_until(deadline_s)
        assert clock.now() >= deadline_s


@pytest.mark.parametrize("typical_s", [2e-6, 20e-6, 500e-6])
def test_the_spin_follows_the_computers_latency_up_to_its_limit(typical_s, monkeypatch):
    random, now_s, late = np.random.default_rng(0), 0.0, []

    def monotonic():
        nonlocal now_s
        return (now_s := now_s + 1e-6)

    def sleep(duration_s):
        nonlocal now_s
        now_s += duration_s + typical_s * random.lognormal(0, 0.3)

    monkeypatch.setattr(clock_module, "time", SimpleNamespace(monotonic=monotonic, sleep=sleep))
    clock = MonotonicClock(180e-6)
    for _ in range(8000):
        clock.sleep_until(deadline_s := now_s + 1e-3)
        late.append(now_s - deadline_s > 3e-6)
    assert clock.spin_s <= min(4 * typical_s, 180e-6)
    assert np.mean(late[4000:]) < 0.01 or clock.spin_s == 180e-6


def test_the_grants_are_what_the_process_really_has():
    script = """
import gc, json, os, numpy, threadpoolctl
from gazed.rt_loop.realtime import enter_realtime
grants = enter_realtime(5, -1)
pinned = list(os.sched_getaffinity(0)) == [grants.cpu]
threads = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
has_priority = os.sched_getparam(0).sched_priority == 5
print(json.dumps([grants.priority, has_priority, pinned, gc.isenabled(), *threads]))
"""
    granted, has_priority, pinned, collects, threads = json.loads(
        subprocess.check_output([sys.executable, "-Pc", script])
    )
    assert granted == has_priority == pinned
    assert (collects, threads) == (False, 1)
