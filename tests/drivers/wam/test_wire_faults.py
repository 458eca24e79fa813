"""Whatever the cable does, a sample is where the joint was at the time stamped on it."""

import numpy as np
import pytest

from gazed.rt_loop.device import Link
from gazed.rt_loop.faults import Cause
from gazed.tools.sim.wam import wire
from gazed.tools.sim.world import CanFrame
from support.wam import POSITION_IDS, frame

SPEED_RAD_S = 0.5
TOLERANCE_RAD = 2e-4
"""Under a quarter of a tick's travel."""


class Ramp:
    """Encoders that turn steadily, so that a position tells when it was taken."""

    def __init__(self, b):
        self.b, self.start_rad = b, np.array(b.rig.mechanism.ready_rad)
        self.coupling = b.driver.coupling
        b.wam._arm.sense = lambda now_s: ((self.coupling @ self.at(now_s)).tolist(), self.at(now_s).tolist())
        b.power()

    def at(self, time_s):
        return self.start_rad + SPEED_RAD_S * time_s

    def check(self, ticks):
        """Returns the greatest age of a sample."""
        b, oldest_s = self.b, 0.0
        for _ in range(ticks):
            started_s = (int(b.now_s / 0.002 + 1e-6) + 1) * 0.002
            b.tick()
            assert b.now_s - started_s < 0.0018
            assert b.position_rad == pytest.approx(self.at(b.captured_s), abs=TOLERANCE_RAD)
            oldest_s = max(oldest_s, started_s - b.captured_s.min())
        assert b.driver.link == Link.POWERED and not b.errors
        return oldest_s


def once(can_id, change):
    pending = [change]
    return lambda t, p: pending.pop()(t, p) if pending and p.can_id == can_id else [(t, p)]


DAMAGE = {
    "lost": lambda t, p: [],
    "short": lambda t, p: [(t, p._replace(data=p.data[:2]))],
    "long": lambda t, p: [(t, p._replace(data=b"\x80\0\0\0"))],
    "empty": lambda t, p: [(t, p._replace(data=b""))],
    "remote": lambda t, p: [(t, p._replace(data=bytes(3), is_remote=True))],
    "twice": lambda t, p: [(t, p), (t + 1e-4, p)],
    **{
        f"{ms} ms late": lambda t, p, ms=ms: [(t + ms / 1e3, p)]
        for ms in (0.3, 1.4, 1.7, 1.95, 2.02, 2.3, 3.9, 6)
    },
}


@pytest.mark.parametrize("motor", [0, 2, 6])
def test_one_damaged_reply_costs_a_sample_or_two_and_no_wrong_one(bench, motor):
    ramp = Ramp(bench())
    for name, damage in DAMAGE.items():
        ramp.b.cable.downlink = once(POSITION_IDS[motor], damage)
        assert ramp.check(30) < 0.0041, name


def test_a_lost_request_costs_one_sample(bench):
    ramp = Ramp(bench())
    ramp.b.cable.uplink = lambda packet: [] if packet.data == b"\x30" else [packet]
    ramp.check(1)
    ramp.b.cable.mend()
    assert ramp.check(5) == 0


def test_replies_in_any_order_are_matched_by_id(bench):
    ramp, random = Ramp(bench()), np.random.default_rng(1000)
    ramp.b.cable.downlink = lambda t, p: [(t + random.uniform(0, 6e-4), p)]
    assert ramp.check(100) == 0


@pytest.mark.parametrize("latency_ms", [1, 1.5, 1.7, 2.1, 3, 3.6, 4.2, 7])
def test_a_slow_link_gives_old_samples_with_true_stamps(bench, latency_ms):
    ramp = Ramp(bench())
    ramp.b.cable.downlink = lambda t, p: [(t + latency_ms / 1e3, p)]
    assert ramp.check(100) < 0.016
    ramp.b.cable.mend()
    ramp.check(10)
    assert ramp.check(10) == 0


def test_a_stalled_link_that_catches_up_is_ridden_through(bench):
    ramp = Ramp(bench())
    for stall_s in (0.003, 0.0061, 0.0083, 0.0145):
        until_s = ramp.b.now_s + stall_s
        ramp.b.cable.downlink = lambda t, p, until_s=until_s: [(max(t, until_s), p)]
        assert ramp.check(30) < 0.019


def test_one_frame_in_a_hundred_lost_is_ridden_through(bench):
    ramp = Ramp(bench())
    ramp.b.cable.lose(0.01, seed=1000)
    assert ramp.check(700) < 0.007


def test_other_nodes_and_error_frames_are_not_taken_for_replies(bench):
    ramp = Ramp(bench())
    noise = [frame("540#88000100"), frame("563#800000"), frame("506#88000000"), frame("546#8801")]
    noise.append(CanFrame(POSITION_IDS[0], bytes(3), is_error=True))
    ramp.b.cable.downlink = lambda t, p: [(t, n) for n in noise * (p.can_id == POSITION_IDS[0])] + [(t, p)]
    assert ramp.check(20) == 0 and ramp.b.driver.bad_frames >= 40


def test_a_backlog_is_read_off_before_the_next_request(bench):
    ramp = Ramp(bench())
    ramp.b.cable.outbox.extend(
        [(ramp.b.now_s, frame("540#00"))] * 100 + [(ramp.b.now_s, frame("423#800000"))]
    )
    assert ramp.check(10) < 0.0021


def test_a_stated_delay_is_taken_off_the_stamps(bench):
    b = bench(settings={"devices.joints.link_delay_ms": [0, 0, 0, 0, 101, 101, 101]})
    b.power().effort[6] = 0.3
    times_s, true_rad = [], []
    for _ in range(100):
        b.tick()
        times_s.append(b.world.time_s)
        true_rad.append(b.world.position_rad()[6])
    assert b.captured_s[0] - b.captured_s[6] == pytest.approx(0.101)
    assert b.position_rad[6] == pytest.approx(np.interp(b.captured_s[6], times_s, true_rad), abs=2e-4)
    assert abs(true_rad[-1] - b.position_rad[6]) > 0.05


def test_a_stated_delay_in_the_link_itself_still_gives_a_sample_every_tick(bench):
    b = bench(settings={"devices.joints.link_delay_ms": 30}, link_delay_ms=[0])
    b.cable.downlink = lambda t, p: [(t + 0.03, p)]
    assert Ramp(b).check(50) == pytest.approx(0.03)


def test_a_stated_delay_in_the_sensors_leaves_late_replies_detected(bench):
    ramp = Ramp(bench(settings={"devices.joints.link_delay_ms": 0.1}))
    ramp.b.cable.downlink = lambda t, p: [(t + 0.0021, p)]
    assert ramp.check(50) < 0.0062  # A request every other tick, answered two ticks later.


@pytest.mark.parametrize("fault", ["unplugged", "bus-off"])
def test_a_lost_link_stops_the_arm_and_comes_back_unpowered(bench, fault):
    b = bench().power()
    b.effort[0] = 1
    if fault == "unplugged":
        b.lockstep.unplugged.add("joints")
    else:
        b.cable.outbox.append((b.now_s, wire.BUS_OFF_FRAME))
    error = b.error(timeout_s=0.005)
    assert fault in str(error) and error.cause == Cause.FEEDBACK_LOST and b.driver.link == Link.CONNECTING
    options = b.wam.options
    assert b.until(b.is_braked) <= 500 * (options.heartbeat_s + options.heartbeat_check_s) + 2.5
    b.lockstep.unplugged.clear()
    b.pendant.press_idle()
    b.connect().run(0.3)
    assert b.is_braked() and b.driver.link == Link.READY
