"""The rover paper's comparison: inverse optimal control against neural backstepping and super-twisting."""

import numpy as np

from ..baselines.wheels import score_law
from .comparison import Comparison

LAWS = ("inverse-optimal", "rhonn", "backstepping", "super-twisting")
SCENARIOS = ("paper", "nominal", "faults")


def compare(seeds: range) -> Comparison:
    return Comparison(
        "Wheel control: speed error in mrad/s RMS (rhonn is the paper's own inverse optimal law)",
        ("law", *SCENARIOS),
        [(law, *(_median_mrad_s(law, scenario, seeds) for scenario in SCENARIOS)) for law in LAWS],
    )


def _median_mrad_s(law: str, scenario: str, seeds: range) -> float | None:
    """A run that ends in a fault counts as the worst, and None says that most did."""
    scores = [score_law(law, scenario, seed) for seed in seeds]
    median = float(np.median([np.inf if score["faults"] else score["rms_error"] for score in scores]))
    return 1e3 * median if np.isfinite(median) else None
