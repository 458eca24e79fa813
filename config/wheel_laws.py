"""The one registry of wheel laws. Other packages add theirs to the entry-point group `gazed.wheel_laws`."""

from .registry import LawRegistry

BUILT_IN = {
    "inverse-optimal": "inverse_optimal:InverseOptimalLaw",
    "rhonn": "rhonn:RhonnLaw",
    "pi": "pi:PiLaw",
    "pi-ff": "pi:PiFfLaw",
}
WHEEL_LAWS = LawRegistry("wheel", "drive.law", BUILT_IN)
register_wheel_law, wheel_law_names, load_wheel_law = WHEEL_LAWS.register, WHEEL_LAWS.names, WHEEL_LAWS.load
