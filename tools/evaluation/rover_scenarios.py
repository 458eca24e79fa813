"""What the rover is asked to do in its scenarios."""

import math

import numpy as np

from ...rt_loop.compiler import Floats

FADE_IN_S = 2.0
# Amplitude in rad/s and frequency in Hz, of the wheels' common speed and of their difference from it.
COMMON_SINES = ((6.0, 0.2), (2.5, 0.53))
DIFFERENCE_SINES = ((2.5, 0.31), (1.2, 0.83))
EIGHT_LENGTH_M, EIGHT_WIDTH_M, EIGHT_LAP_S = 1.2, 0.6, 16.0

# So that the reference is never cut short, whatever the wheels' size.
ROOMY_LIMITS = {
    "drive.speed_limit_m_s": 10.0,
    "drive.turn_limit_rad_s": 20.0,
    "drive.acceleration_m_s2": 5.0,
    "drive.turn_acceleration_rad_s2": 20.0,
}
# With this many counts, a differenced speed has the 5 mrad/s of noise that this rover is specified with.
PAPER_ROVER = {
    "chassis.wheel_radius_m": 0.15,
    "chassis.half_track_m": 0.75,
    "devices.wheels.counts_per_turn": 51200.0,
}
# Laws with gains are tuned for each rover; these are for the paper's.
PAPER_GAINS: dict[str, dict[str, float]] = {
    "pi": {"kp_v_s_rad": 1.32, "ki_v_rad": 54.8, "smoothing": 0.0102, "alignment": 0.0501},
    "pi_ff": {
        "kp_v_s_rad": 1.53,
        "ki_v_rad": 28.9,
        "smoothing": 0.0431,
        "alignment": 0.135,
        "speed_v_s_rad": 0.929,
        "acceleration_v_s2_rad": 0.0407,
        "friction_v": 0.0192,
    },
    "rhonn": {
        "speed_gain_rad_s2_a": 40.0,
        "current_gain_a_s_v": 17.2,
        "speed_error_kept": 0.476,
        "effort_price": 0.00159,
        "speed_drift": 0.00684,
        "current_drift": 0.000143,
        "current_kept": 1.0,
        "prior_variance": 100.0,
        "slope": 0.00571,
    },
}


def wheel_speeds(seed: int, times_s: Floats) -> Floats:
    """A row of right and left wheel speed for each time."""
    random = np.random.default_rng([seed, *b"reference"])
    common, difference = (
        np.sum([size * np.sin(math.tau * (hz * times_s + random.random())) for size, hz in sines], axis=0)
        for sines in (COMMON_SINES, DIFFERENCE_SINES)
    )
    fade = (1 - np.cos(math.pi * np.minimum(times_s / FADE_IN_S, 1))) / 2
    return np.column_stack([fade * (common + difference), fade * (common - difference)])


def figure_of_eight(times_s: Floats) -> Floats:
    """A row of x, y and heading for each time. It starts from rest at the origin, heading along x."""
    fading_s = np.clip(times_s, 0, FADE_IN_S)
    run_s = (fading_s - FADE_IN_S / math.pi * np.sin(math.pi * fading_s / FADE_IN_S)) / 2
    s = math.tau / EIGHT_LAP_S * (run_s + np.maximum(times_s - FADE_IN_S, 0))
    point = EIGHT_LENGTH_M * np.sin(s) + 1j * EIGHT_WIDTH_M * np.sin(2 * s)
    tangent = EIGHT_LENGTH_M * np.cos(s) + 2j * EIGHT_WIDTH_M * np.cos(2 * s)
    upright = np.exp(-1j * math.atan2(2 * EIGHT_WIDTH_M, EIGHT_LENGTH_M))
    return np.column_stack([(point * upright).real, (point * upright).imag, np.angle(tangent * upright)])
