"""The default law for joints that take speeds: learned feedforward, and feedback on the predicted error."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from .....config.gaze import Gaze
from ....compiler import Floats, bind, kernel
from ....controller import Arrays
from ....kinematics.vectors import clip
from ....learning.covariance import add_drift, bound_weight
from ....learning.ekf import SKIP, ekf_update
from ....learning.network import forward, linearise
from ....learning.score import add_to_score
from ....state import Box, State
from ..head import Head, PerAxis, Slot, slot_at
from ..law import Situation
from ..learner import Learner
from .model import GAIN, LAG, PER_JOINT, SHAPE, WEIGHTS, Cues, Leaning, gather, prior
from .observer import (
    OBSERVER_RATIO,
    SHORTFALL_RATIO,
    Error,
    Gains,
    advance,
    bandwidth_rad_s,
    correct,
    feedback_rad_s,
)

TRAINING_HZ, GATE_SIGMAS, SCORE_WINDOW = 100.0, 3.0, 1000.0
SMOOTHING_S = 0.015
"""Both sides of a lesson pass two such filters, which keeps the encoder's steps out of it."""
NOISE_RAD_S = 0.2
DRIFT_PER_S = 1e-2
"""How much of its first variance a weight regains."""
SURE_SIGMAS, SURE_SHARE = 2.0, 0.3
LEAST_SHARE, MOST_SHARE = 0.15, 6.0
"""Of its first value: the bounds on a learned gain or lag."""
FEEDBACK_SHARE, COMMAND_SHARE = 0.5, 1.25
"""Of a joint's top speed: the most that an error adds, and the most that is asked in all."""


class Past(State):
    """One tick of the law's own past."""

    cues: Cues
    feedforward_rad_s: PerAxis


class Joint(State):
    leaning: Leaning
    lag_s: float
    """As learned so far."""
    gains: Gains
    seen: Error
    """As of the newest sample."""
    predicted: Error
    # After the first filter, and after both.
    error_rad: Annotated[Floats, 2]
    sent_rad_s: Annotated[Floats, 2]


class Law(State):
    joints: Annotated[Box[Joint], 3]
    control_scale: float
    observer_scale: float
    disturbance_scale: float
    learns: bool
    written_to: int
    seen_to: int
    taught_at: int
    smooth: Annotated[Box[Cues], 2]
    needed_rad_s: PerAxis
    """The command that would have left no error, smoothed."""
    units: Annotated[Floats, SHAPE.hidden]
    output: PerAxis
    errors: PerAxis
    variances: PerAxis
    surprise: PerAxis
    jacobian: Annotated[Floats, 3, WEIGHTS]
    ceiling: Annotated[Floats, WEIGHTS]
    drift: Annotated[Floats, WEIGHTS]
    score: Annotated[Floats, 3, 4]


@kernel
def _past_at(pasts: Box[Past], index: int) -> Past:
    return pasts[index & (len(pasts) - 1)]


@kernel
def _blend(smooth: Cues, cues: Cues, share: float) -> None:
    for j in range(3):
        for k in range(j * PER_JOINT, (j + 1) * PER_JOINT):
            smooth.features[j, k] += share * (cues.features[j, k] - smooth.features[j, k])
    for k in range(len(cues.inputs)):
        smooth.inputs[k] += share * (cues.inputs[k] - smooth.inputs[k])


@kernel
def _smooth(
    law: Law, joint: Joint, j: int, error_rad: float, sent_rad_s: float, share: float, dt: float
) -> None:
    """needed = sent + ė + τ ë. The filters' own states give the derivatives."""
    e, u = joint.error_rad, joint.sent_rad_s
    before_rad_s = share * (e[0] - e[1]) / (1 - share) / dt
    e[0] += share * (error_rad - e[0])
    u[0] += share * (sent_rad_s - u[0])
    rate_rad_s = share * (e[0] - e[1]) / dt
    e[1] += share * (e[0] - e[1])
    u[1] += share * (u[0] - u[1])
    law.needed_rad_s[j] = u[1] + rate_rad_s + joint.lag_s * (rate_rad_s - before_rad_s) / dt


@kernel
def _observe(law: Law, head: Head, slots: Box[Slot], pasts: Box[Past]) -> None:
    """Takes in the ticks that every joint's samples have reached."""
    newest, dt = float(head.now), head.period_s
    for j in range(head.axes):
        newest = min(newest, max(head.sample_at[j], law.seen_to))
    share = dt / (dt + SMOOTHING_S)
    for k in range(law.seen_to + 1, math.floor(newest) + 1):
        slot, before, past = slot_at(slots, k), slot_at(slots, k - 1), _past_at(pasts, k - 1)
        _blend(law.smooth[0], past.cues, share)
        _blend(law.smooth[1], law.smooth[0], share)
        for j in range(head.axes):
            joint, error_rad = law.joints[j], slot.reference[j] - slot.position[j]
            advance(joint.seen, joint.gains, before.effort_nm[j] - past.feedforward_rad_s[j], dt)
            correct(joint.seen, joint.gains, error_rad, FEEDBACK_SHARE * head.top_speed[j], dt)
            _smooth(law, joint, j, error_rad, before.effort_nm[j], share, dt)
        law.seen_to = k


@kernel
def _derive_gains(law: Law, head: Head, w: Floats, P: Floats) -> None:
    """Feedback that undoes more lag than a servo has is unstable, so it undoes only what is sure."""
    for j in range(head.axes):
        gains, p = law.joints[j].gains, j * PER_JOINT + LAG
        law.joints[j].lag_s = w[p]
        gains.lag_s = max(w[p] - SURE_SIGMAS * math.sqrt(P[p, p]), SURE_SHARE * w[p])
        rad_s = bandwidth_rad_s(w[p], head.delay_s, head.period_s)
        gains.control_rad_s = law.control_scale * rad_s
        gains.observer_rad_s = law.observer_scale * OBSERVER_RATIO * rad_s
        gains.shortfall_rad_s = law.disturbance_scale * SHORTFALL_RATIO * rad_s


@kernel
def _begin(law: Law, head: Head) -> None:
    """From the present error. The ticks before this one are not the law's."""
    law.seen_to = law.written_to = head.now
    law.taught_at = head.now + math.ceil(10 * SMOOTHING_S / head.period_s)
    for j in range(head.axes):
        joint = law.joints[j]
        joint.seen.rad = joint.error_rad[0] = joint.error_rad[1] = head.error[j]
        joint.seen.rad_s = joint.seen.shortfall_rad_s = 0.0


@kernel
def start(laws: Box[Law], heads: Box[Head]) -> None:
    _begin(laws[0], heads[0])


@kernel
def control(
    laws: Box[Law], heads: Box[Head], slots: Box[Slot], pasts: Box[Past], w: Floats, P: Floats
) -> None:
    law, head = laws[0], heads[0]
    if head.now - law.seen_to >= len(pasts):
        _begin(law, head)
    _derive_gains(law, head, w, P)
    # Over missed ticks the reference moved on, and the last command stood.
    for k in range(min(law.written_to + 1, head.now), head.now + 1):
        past = _past_at(pasts, k)
        for j in range(head.axes):
            gather(past.cues, law.joints[j].leaning, head, j)
        forward(w, past.cues.features[:], past.cues.inputs[:], law.units[:], past.feedforward_rad_s[:])
    law.written_to = head.now
    _observe(law, head, slots, pasts)
    for j in range(head.axes):
        joint, top_rad_s = law.joints[j], head.top_speed[j]
        joint.predicted = joint.seen
        for k in range(law.seen_to, head.now):
            sent_rad_s = slot_at(slots, k).effort_nm[j] - _past_at(pasts, k).feedforward_rad_s[j]
            advance(joint.predicted, joint.gains, sent_rad_s, head.period_s)
        closing = clip(
            feedback_rad_s(joint.predicted, joint.gains, head.resolution[j]), FEEDBACK_SHARE * top_rad_s
        )
        wanted_rad_s = _past_at(pasts, head.now).feedforward_rad_s[j] + closing
        head.torque_nm[j] = clip(wanted_rad_s, COMMAND_SHARE * top_rad_s)


@kernel
def learn(laws: Box[Law], heads: Box[Head], first: Floats, w: Floats, P: Floats, work: Floats) -> bool:
    law, head = laws[0], heads[0]
    if not law.learns or (law.seen_to - law.taught_at + 0.5) * head.period_s < 1 / TRAINING_HZ:
        return False
    law.taught_at, cues = law.seen_to, law.smooth[1]
    if (law.seen_to - head.trusted_from) * head.period_s < 10 * SMOOTHING_S:
        return False
    linearise(w, cues.features[:], cues.inputs[:], law.units[:], law.output[:], law.jacobian[:])
    for j in range(head.axes):
        law.errors[j] = law.needed_rad_s[j] - law.output[j]
        add_to_score(law.score[:], j, law.needed_rad_s[j], law.errors[j], SCORE_WINDOW)
    ekf_update(w, P, law.jacobian[:], law.errors[:], law.variances[:], GATE_SIGMAS, law.surprise[:], work)
    add_drift(P, law.drift[:], law.ceiling[:])
    for j in range(head.axes):
        for p in (j * PER_JOINT + GAIN, j * PER_JOINT + LAG):
            bound_weight(w, P, p, LEAST_SHARE * first[p], MOST_SHARE * first[p])
    return True


class Predictive(Learner):
    commands, predicts = ("speed",), True

    def __init__(self, situation: Situation) -> None:
        heads, slots = situation.head, situation.slots
        self._laws, self._pasts = laws, pasts = Law.new(), Past.new(len(slots))
        law, (weights, deviations) = laws[0], prior(heads[0])
        super().__init__(situation, weights, deviations, law.score, law.ceiling)
        law.variances[:] = np.where(np.arange(3) < heads[0].axes, NOISE_RAD_S**2, SKIP)
        law.drift[:] = DRIFT_PER_S / TRAINING_HZ * deviations**2
        self._start = bind(start, laws, heads)
        self._control = bind(control, laws, heads, slots, pasts, self.weights, self.covariance)
        self._learn = bind(learn, laws, heads, weights, self.weights, self.covariance, self._work)
        self.forget()

    def configure(self, gaze: Gaze) -> None:
        for scale in ("control_scale", "observer_scale", "disturbance_scale"):
            self._laws[scale] = getattr(gaze, scale)
        self._laws[0].learns = gaze.learning

    def start(self) -> None:
        self._start()

    def control(self) -> None:
        self._control()

    def learn(self) -> bool:
        return self._learn()

    def check(self, learned: Mapping[str, NDArray[Any]]) -> None:
        super().check(learned)
        joints = SHAPE.split(learned["weights"])[0].reshape(3, PER_JOINT)
        if (joints[:, [GAIN, LAG]] <= 0).any():
            raise ValueError("the saved gaze model holds an impossible gain or lag")

    def arrays(self) -> Arrays:
        return super().arrays() | {"state": self._laws, "past": self._pasts}
