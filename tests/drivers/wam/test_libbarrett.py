"""The built-in back end against libbarrett itself."""

import numpy as np
import pytest

from gazed.rt_loop.device import Link
from support.wam import Bench, needs_libbarrett, text

pytestmark = needs_libbarrett


def test_both_back_ends_send_the_same_frames_and_read_the_same_angles():
    benches = [Bench(backend).power() for backend in ("builtin", "libbarrett")]
    mechanism, random = benches[0].rig.mechanism, np.random.default_rng(1000)
    for _ in range(200):
        pose_rad = random.uniform(mechanism.position_min_rad, mechanism.position_max_rad)
        effort = random.uniform(-2, 2, 7) * mechanism.torque_limit_nm
        for b in benches:
            b.pendant.ignored_speed_faults = 1
            b.wam._arm.sense = lambda now_s, b=b, q=pose_rad: ((b.driver.coupling @ q).tolist(), q.tolist())
            b.effort[:] = effort
            b.driver.constrain(b.effort)
            b.effort *= 0.999  # Exactly at a limit, rounding decides the last unit.
            b.cable.sent.clear()
            b.tick()
            assert b.driver.link == Link.POWERED
        ours, theirs = ([t for t in b.cable.texts() if t.startswith("40")] for b in benches)
        assert ours == theirs and len(ours) == 3
        assert benches[0].position_rad == pytest.approx(benches[1].position_rad, abs=1e-12)


def test_a_reply_that_never_comes_ends_libbarretts_wait_within_the_stale_time():
    b = Bench("libbarrett")
    b.until(lambda: b.driver._pucks)
    b.cable.uplink = lambda packet: [] if text(packet) == "003#56" else [packet]
    longest_s = 0.0
    while not b.errors and b.now_s < 1:
        before_s = b.now_s
        b.tick()
        longest_s = max(longest_s, b.now_s - before_s)
    assert "motor 3 does not answer" in str(b.errors[0]) and longest_s < 0.025
