"""Every number that the predictive law is given. All else it measures, learns or derives."""

import math

# What the network can express.
HIDDEN = 4
"""Tanh units."""
WAVES = 3
"""Cogging harmonics of each joint."""
STEP_CYCLES, BINS = 4.0, 96
"""Cogging is sought at this many frequencies, this many cycles a turn apart."""
CREEP_RAD_S, STRIBECK_RATIO = 0.03, 4.0
"""Friction may change towards rest over this speed, over four times it, and over four times that."""

# What it expects of a machine before any data, as standard deviations.
LOAD_SHARE = 0.04
"""Of the torque limit: dry and viscous friction, imbalance, and a cable's pull."""
DETAIL_SHARE = 0.15
"""Of those: stiction, and whatever else varies."""
INERTIA_SHARE = 0.3
"""Of the stated inertia. No joint is taken to be lighter than this share of it either."""
PLAY_RAD = 0.001
"""Backlash. Presliding is twice this."""
DRIVE_LAG_S = 0.002
"""Of a drive and its bus. Delay beyond twice this is put down to the link."""
DELAY_ERROR_SHARE, LARGEST_DELAY_ERROR_S = 0.15, 0.025
"""Of a link's stated delay, and the most that it is taken to be wrong."""

# How it learns.
TRAINING_HZ = 100.0
GATE_SIGMAS = 3.0
"""A larger error teaches no more than one of this size."""
RECENT_S = 0.35
"""The memory for speed, noise and surprise, and the step in which a new model earns trust."""
LEARNING_S = 1.8
"""Motion that makes a first model."""
DRIFT_PER_S, CHANGE_PER_S = 1e-5, 0.04
"""How much of its first variance a weight regains: as a machine warms, and while it is changing."""
WIGGLE_RAD_S, WIGGLE_HZ, WIGGLE_RATIO = 0.5, 4.0, 1.2
"""An untrained head wiggles. Each joint is this much quicker than the last, to tell their effects apart."""
SWEEP_OCTAVES, OCTAVE_S = 2.75, 0.7
"""The sweep for resonances covers this much above the buzz frequency, at this pace."""

# What it pays for.
BUZZ_RAD_S = math.tau * 20.0
"""Above this frequency, torque is heard and does nothing for the picture."""
BUZZ_PRICE = 0.04
"""The share of its sustained torque that a joint may spend there, on feedback or on the sweep."""
GAIN_MARGIN = 2.0
"""At a resonance."""

# How it steers.
TOP_RAD_S = 130.0
"""The widest bandwidth: below the resonances of ordinary heads."""
DAMPING = 1.6
"""Twice the damping ratio of the observer and of the steering."""
OBSERVER_DELAYS, DISTURBANCE_DELAYS = 0.1, 5.0
"""The time constants of the observer and of its load estimate grow by this many times the delay."""
UNTRUSTED_PHASE_RAD = 0.8
"""What the delay may cost a loop whose model is yet to be tested."""
PLAIN_SHARE = 0.3
"""Of plain feedback on the late error, which is added to its own."""
CLOSING_SHARE = 0.25
"""Of a joint's top speed: the most that an error adds."""
HOP_RAD = 0.003
"""A hop is as fast as stiction's excess could make a joint over this distance."""
REFRESH_S = 0.016
"""A past tick's load is evaluated again this often, as the predicted path firms up."""
