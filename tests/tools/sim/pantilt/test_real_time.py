import json

import pytest

from support.daemon import Station


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["pantilt", "pantilt-serial"])
def test_the_daemon_homes_arms_and_parks_over_real_links(tmp_path, preset):
    patience = ["loop.overrun_after_ms", "loop.daemon_silent_after_ms", "daemon.loop_silent_after_ms"]
    patience += ["devices.joints.stale_after_ms", "devices.imu.stale_after_ms"]
    # A stalled host must not look like a runaway, so this takes the gentlest law at a low rate.
    settings = [f"--set={key}=1000" for key in patience] + ["--set=loop.rate_hz=200", "--set=gaze.law=pd"]
    with Station(tmp_path) as station:
        station.simulate(preset, *settings)
        station.run("--arm")
        station.until(lambda status: status["state"] == "armed", within_s=60)
        station.gazed("stop")
        assert station.daemon.wait(60) == 0
        efforts = [json.loads(line)["effort"] for line in station.trace_file.read_text().splitlines()[:-1]]
    assert any(map(any, efforts))
