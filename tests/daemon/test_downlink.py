import asyncio
import json

import pytest

from gazed.config.daemon import DaemonSection
from gazed.daemon.downlink import Downlink


def fill(downlink, settings, duration_s):
    for step in range(round(duration_s / 0.013)):
        now_s = step * 0.013
        downlink.advance(now_s, settings, lambda now_s=now_s: {"captured_s": now_s})


def waiting(downlink, after):
    async def collect():
        found, lines = [], downlink.follow(after)
        while not (line := asyncio.ensure_future(anext(lines))).done():
            await asyncio.sleep(0)
            if not line.done():
                return found
            found.append(json.loads(line.result()))
        return found

    return asyncio.run(collect())


def test_samples_come_at_the_rate_and_only_after_the_delay():
    downlink = Downlink(1000)
    fill(downlink, DaemonSection(telemetry_rate_hz=20, telemetry_delay_s=4), 10)
    samples = waiting(downlink, -1)
    assert [sample["sequence"] for sample in samples] == list(range(len(samples)))
    assert len(samples) == pytest.approx(120, abs=1)
    assert 5.9 < samples[-1]["captured_s"] <= 6


def test_an_outage_longer_than_the_backlog_loses_the_oldest_and_shows_as_a_jump():
    downlink = Downlink(30)
    fill(downlink, DaemonSection(telemetry_rate_hz=10), 10)
    assert [sample["sequence"] for sample in waiting(downlink, 5)] == list(range(70, 100))


def test_a_delay_longer_than_the_backlog_loses_nothing():
    downlink = Downlink(30)
    fill(downlink, DaemonSection(telemetry_rate_hz=10, telemetry_delay_s=8), 10)
    assert [sample["sequence"] for sample in waiting(downlink, -1)] == list(range(20))
