"""The one registry of gaze laws. Other packages add theirs to the entry-point group `gazed.gaze_laws`."""

from .registry import LawRegistry

BUILT_IN = {
    "predictive": "predictive:Predictive",
    "pid": "law:Pid",
    "pd": "law:Pd",
    "fel": "fel:Fel",
    "fel-momentum": "fel:MomentumFel",
}
BUILT_IN_FOR_SPEEDS = {"predictive": "speed.predictive:Predictive", "pid": "law:Pid", "pd": "law:Pd"}
"""What those names stand for on a head whose joints take speeds."""
GAZE_LAWS = LawRegistry("gaze", "gaze.law", BUILT_IN)
register_gaze_law = GAZE_LAWS.register
