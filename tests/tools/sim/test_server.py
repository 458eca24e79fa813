from types import SimpleNamespace

import pytest

from gazed.tools.sim import server


@pytest.mark.parametrize(
    ("effort", "patience_s", "stall_s", "passed_s"),
    [(1.0, 0.6, 0.1, 0.01), (1.0, 0.6, 1.0, 0.4), (0.0, 0.6, 0.1, 0.1), (1.0, 0.0, 0.1, 0.1)],
)
def test_a_patient_world_waits_for_a_stalled_host_but_not_for_ever(
    effort, patience_s, stall_s, passed_s, monkeypatch
):
    wall = SimpleNamespace(monotonic=lambda: 50.0)
    monkeypatch.setattr(server, "time", wall)
    clock = server.WorldClock(SimpleNamespace(time_s=0.0, effort=lambda: [effort]), 0.01, patience_s)
    wall.monotonic = lambda: 50.0 + stall_s
    assert clock.now() == pytest.approx(passed_s)
