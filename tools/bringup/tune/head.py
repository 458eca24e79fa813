"""A head's inertia, friction and delay, and the gains of its plain feedback. `predictive` derives its own."""

from collections.abc import Callable
from dataclasses import replace

from ....config.gaze_laws import GAZE_LAWS
from ....config.load import change
from ....config.rig import Rig
from ....daemon.recording.layout import Ticks
from ....rt_loop.compiler import Floats
from ....rt_loop.laws.gaze.constants import BUZZ_PRICE
from ....rt_loop.laws.gaze.feedback import Integral
from ..calibrate.estimate import Result
from .head_bench import score_head
from .head_model import HeadModel, identify_head
from .search import SCALES, WIDEST_SCALE, best_scales
from .servo_model import identify_servos
from .verdict import SEARCH_SEED, Changes, Contest, Score, delay_facts, significant

SETTLING_S, SCORED_S, CHECKED_S = 2.0, 6.0, 10.0
BACKED_OFF = (1.0, 0.8, 0.6)
DELAY_TOLERANCE_S = 0.003
WANTED_LOAD, OVERLOAD_POWER = 0.9, 8


def tune_head(rig: Rig, recorded: Rig, ticks: Ticks, say: Callable[[str], None]) -> Result:
    assert rig.mechanism
    if rig.takes_speeds:
        # Its gains follow from the lag. A search would need a model of the servo's own loop, and of its play.
        return identify_servos(rig, recorded, ticks)
    model, readings = identify_head(rig, recorded, ticks)
    facts = delay_facts(rig, "joints", rig.mechanism.head, model.delay_s, DELAY_TOLERANCE_S)
    facts["mechanism.inertia_kg_m2"] = [
        *rig.mechanism.inertia_kg_m2[rig.mechanism.carrier_axes],
        *map(significant, model.inertia_kg_m2),
    ]
    # All plain laws share their keys, and every other law falls back on `pid`.
    law = "pd" if getattr(GAZE_LAWS.load(rig.gaze.law), "integral", None) == Integral.FIXED else "pid"
    say(f"Searching gains for {law}.")
    best = search_scales(change(rig, facts | {"gaze.law": law}), model)
    gains = {law: [_as_changes(law, share * best) for share in BACKED_OFF]}

    def score(tried: Rig, seed: int, factors: tuple[float, float, float]) -> Score:
        return score_head(tried, model.perturbed(*factors), seed, SETTLING_S, CHECKED_S)

    say("Checking them on other motions and a perturbed head.")
    result = Contest("head", "gaze.law", "mrad", score, facts).judge(rig, readings, gains)
    # Only the simulator reads it, so it is offered whatever becomes of the gains.
    friction_nm = [joint.coulomb_nm for joint in model.carriers] + model.coulomb_nm.tolist()
    return replace(
        result, changes=result.changes | {"mechanism.friction_nm": [*map(significant, friction_nm)]}
    )


def effort_penalty(score: Score) -> float:
    """Steep, since the loop stops a joint that stays above its sustained torque, and buzz wears it out."""
    return max(1.0, score.load / WANTED_LOAD, score.buzz / BUZZ_PRICE) ** OVERLOAD_POWER


def search_scales(rig: Rig, model: HeadModel) -> Floats:
    """From the schedule, whatever scales the rig file has: those went with its old inertia."""
    law = rig.gaze.law

    def cost(scales: Floats) -> float:
        score = score_head(change(rig, _as_changes(law, scales)), model, SEARCH_SEED, SETTLING_S, SCORED_S)
        return score.cost * effort_penalty(score)

    return best_scales(cost, len(SCALES[law]))[0]


def _as_changes(law: str, scales: Floats) -> Changes:
    scales = scales.clip(1 / WIDEST_SCALE, WIDEST_SCALE)
    return {f"gaze.{key}": significant(x) for key, x in zip(SCALES[law], scales, strict=True)}
