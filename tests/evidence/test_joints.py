"""The figures of docs/joints.md."""

import numpy as np
import pytest

from support.joints import PRESETS, assert_sound, round_trip

pytestmark = [pytest.mark.evidence, pytest.mark.timeout(3600)]
SEEDS = range(1, 4)


@pytest.mark.parametrize("delay_ms", [0, 20, 100, 250])
@pytest.mark.parametrize("preset", PRESETS)
def test_every_machine_unfolds_holds_and_parks(preset, delay_ms):
    trips = [round_trip(preset, delay_ms, seed) for seed in SEEDS]
    worst = {key: round(float(np.max([trip[key] for trip in trips])), 3) for key in trips[0]}
    print(f"\n{preset} at {delay_ms} ms, the worst of {len(trips)}: {worst}", flush=True)
    assert_sound(worst)
