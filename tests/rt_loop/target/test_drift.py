import numpy as np
import pytest

from gazed.rt_loop.target.drift import Drift, take_landmark


def heading_errors_rad(drift_rad_s, scene_rad_s=0.0):
    """For two minutes, an eye that swings by 5 cm sees a landmark 6 m away."""
    drift, random, correction_rad, errors_rad = Drift.new()[0], np.random.default_rng(0), 0.0, []
    drift.landmark.is_fixed = True
    for t in np.arange(0, 120, 0.1):
        errors_rad.append(drift_rad_s * t + correction_rad)
        eye_m = 0.05j * np.sin(4 * t)
        sight = 6 * np.exp(1j * scene_rad_s * t) - eye_m
        sight *= np.exp(1j * (errors_rad[-1] + random.normal(0, 3e-4))) / abs(sight)
        correction_rad += take_landmark(drift, t, (0.0, eye_m.imag, 0.0), (sight.real, sight.imag, 0.0))
    return np.abs(errors_rad)


@pytest.mark.parametrize("drift_rad_s", [0.0, 7e-5, -7e-5])
def test_the_heading_stops_drifting(drift_rad_s):
    # Left alone, 8.4 mrad.
    assert heading_errors_rad(drift_rad_s).max() < 0.002


@pytest.mark.parametrize("scene_rad_s", [0.001, -0.01, 0.3])
def test_a_scene_that_moves_does_not_take_the_heading_with_it(scene_rad_s):
    assert heading_errors_rad(0.0, scene_rad_s).max() < 0.001
