"""Made-up inverse dynamics."""

import numpy as np


def two_link_arm(rows):
    """Angles, speeds and accelerations at 50 Hz, and the torques with friction and noise."""
    rng, time_s = np.random.default_rng(0), np.arange(rows)[:, None, None] / 50
    rate, phase = rng.uniform(0.5, 4, (2, 4)), rng.uniform(0, 6, (2, 4))
    q, v, a = ((0.6 * rate**n * np.sin(rate * time_s + phase + n * np.pi / 2)).sum(2) for n in range(3))
    c, s, weight = np.cos(q[:, 1]), np.sin(q[:, 1]), 3 * np.cos(q.sum(1))
    shoulder = (0.6 + 0.2 * c) * a[:, 0] + 0.1 * c * a[:, 1] - 0.1 * s * v[:, 1] * (2 * v[:, 0] + v[:, 1])
    elbow = 0.1 * c * a[:, 0] + 0.2 * a[:, 1] + 0.1 * s * v[:, 0] ** 2
    torques = np.stack([shoulder + 6 * np.cos(q[:, 0]) + weight, elbow + weight], 1)
    return np.hstack([q, v, a]), torques + 0.5 * np.sign(v) + rng.normal(0, 0.05, v.shape)
