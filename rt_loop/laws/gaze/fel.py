"""Feedback-error learning: a network adds feedforward to PD feedback, and takes the feedback as its error.

Above the loop's bandwidth the feedback's torque lags a missing feedforward by over 90°, and alone it would
teach the opposite of what is needed. So the teaching signal has the lead that undoes the loop:
τ_feedback + J (ë + λ ė), all of the instant that the newest samples show.
"""

import math
from typing import Annotated

import numpy as np

from ....config.gaze import Gaze
from ...body.mount import FORCE, SPIN_UP
from ...compiler import Floats, bind, kernel
from ...controller import Arrays
from ...joints.servo import FRICTION_SHARE
from ...kinematics.chain import GRAVITY_M_S2
from ...kinematics.vectors import clip
from ...learning.covariance import add_drift
from ...learning.ekf import SKIP, ekf_update
from ...learning.network import Shape, forward, linearise, momentum_update
from ...learning.score import add_to_score
from ...state import Box, State
from .feedback import Feedback, Integral, joint_inertia, onset
from .head import Head, PerAxis, Slot, slot_at
from .law import Situation
from .learner import Learner

SHAPE = Shape(features=0, inputs=18, hidden=10, outputs=3)
WEIGHTS = SHAPE.size
TRAINING_HZ = 100.0
# Typical sizes, which scale the inputs and outputs to about 1.
ANGLE_RAD, SPEED_RAD_S, ACCELERATION_RAD_S2, TORQUE_SHARE = 1.0, 0.5, 5.0, 0.02
# One input is the direction of motion, for dry friction. It is this large, and turns over within this speed.
DIRECTION, TURNING_RAD_S = 2.0, 0.02
TEACHING_DAMPING_PER_S = 25.0
LARGEST_INPUT = 5.0
PRIOR_DEVIATION, NOISE_VARIANCE, DRIFT_VARIANCE = 0.1, 0.2, 1e-8
RATE_OF_LEARNING, MOMENTUM = 1e-3, 0.5
FARTHEST_WEIGHT = 50 * PRIOR_DEVIATION
"""From its prior. Weights creep for as long as the law runs, and must stay fit to be saved."""
THROW_RAD = 0.1
"""The feedforward may throw a joint this far unseen, and fades out once it has."""
GATE_SIGMAS = 3.0
NOISE_WINDOW, SCORE_WINDOW = 30.0, 1000.0


class Network(State):
    stride: int
    taught_at: int
    inputs: Annotated[Floats, SHAPE.inputs]
    units: Annotated[Floats, SHAPE.hidden]
    output: PerAxis
    errors: PerAxis
    variances: PerAxis
    surprise: PerAxis
    jacobian: Annotated[Floats, 3, WEIGHTS]
    ceiling: Annotated[Floats, WEIGHTS]
    drift: Annotated[Floats, WEIGHTS]
    step: Annotated[Floats, WEIGHTS]
    score: Annotated[Floats, 3, 4]


@kernel
def _gather_inputs(law: Network, head: Head, slot: Slot) -> None:
    for j in range(3):
        inputs = (
            (slot.reference[j] - head.ready[j]) / ANGLE_RAD,
            slot.reference_speed[j] / SPEED_RAD_S,
            slot.reference_acceleration[j] / ACCELERATION_RAD_S2,
            DIRECTION * math.tanh(slot.reference_speed[j] / TURNING_RAD_S),
            slot.mount[SPIN_UP, j] / ACCELERATION_RAD_S2,
            slot.mount[FORCE, j] / GRAVITY_M_S2,
        )
        for kind in range(len(inputs)):
            law.inputs[3 * kind + j] = clip(inputs[kind], LARGEST_INPUT)


@kernel
def _bounded(feedback: Feedback, head: Head, j: int, feedforward_nm: float) -> float:
    """A network may say anything where it has not been taught, and late feedback is too soft to answer."""
    if abs(feedforward_nm) > head.torque_limit_nm[j]:
        return math.nan  # It is broken, and the fallback takes over.
    throwing_nm = 2 * joint_inertia(feedback, head, j) * THROW_RAD / feedback.lag_s**2
    bounded_nm = clip(feedforward_nm, FRICTION_SHARE * head.torque_limit_nm[j] + throwing_nm)
    ahead_rad = -math.copysign(1.0, bounded_nm) * head.error[j]
    # Towards a limit it fades sooner, while there is still room for such a throw.
    room_rad = head.high[j] - head.reference[j] if bounded_nm > 0 else head.reference[j] - head.low[j]
    bounded_nm *= onset(room_rad / (THROW_RAD + SPEED_RAD_S * head.delay_s))
    return bounded_nm * (1 - onset(ahead_rad / THROW_RAD))


@kernel
def _add_feedforward(
    laws: Box[Network],
    heads: Box[Head],
    slots: Box[Slot],
    feedbacks: Box[Feedback],
    w: Floats,
    no_features: Floats,
) -> None:
    law, head = laws[0], heads[0]
    slot = slot_at(slots, head.now)
    _gather_inputs(law, head, slot)
    forward(w, no_features, law.inputs[:], law.units[:], law.output[:])
    for j in range(head.axes):
        feedforward = _bounded(feedbacks[0], head, j, TORQUE_SHARE * head.torque_limit_nm[j] * law.output[j])
        slot.fel_torque_nm[j] = feedforward + head.correction_nm[j]
        head.torque_nm[j] += feedforward


@kernel
def _prepare_update(
    laws: Box[Network],
    heads: Box[Head],
    slots: Box[Slot],
    feedbacks: Box[Feedback],
    w: Floats,
    no_features: Floats,
) -> bool:
    law, head = laws[0], heads[0]
    if min(head.sample_at[0], head.now) < law.taught_at + law.stride:
        return False
    law.taught_at = math.floor(min(head.sample_at[0], head.now))
    centre, dt = law.taught_at - law.stride, law.stride * head.period_s
    before, then = slot_at(slots, centre - law.stride), slot_at(slots, centre)
    after = slot_at(slots, law.taught_at)
    # A tick that was missed has no torque of this law's.
    if centre - law.stride < head.trusted_from or then.fel_torque_nm[0] == 0.0:
        return False
    _gather_inputs(law, head, then)
    linearise(w, no_features, law.inputs[:], law.units[:], law.output[:], law.jacobian[:])
    for j in range(head.axes):
        e_before, e_after = before.reference[j] - before.position[j], after.reference[j] - after.position[j]
        e_rate = (e_after - e_before) / (2 * dt)
        e_acceleration = (e_after - 2 * (then.reference[j] - then.position[j]) + e_before) / dt**2
        lead = joint_inertia(feedbacks[0], head, j) * (e_acceleration + TEACHING_DAMPING_PER_S * e_rate)
        target = (then.fel_torque_nm[j] + lead) / (TORQUE_SHARE * head.torque_limit_nm[j])
        # Less the output of the present weights, so as not to repeat the updates made during the delay.
        law.errors[j] = target - law.output[j]
        # The noise is measured. A filter that took a rattle for news would chase it, and so swell it.
        variance = law.variances[j] + (law.errors[j] ** 2 - law.variances[j]) / NOISE_WINDOW
        law.variances[j] = max(variance, NOISE_VARIANCE) if math.isfinite(variance) else law.variances[j]
        add_to_score(law.score[:], j, target, law.errors[j], SCORE_WINDOW)
    return True


@kernel
def _project(w: Floats, prior: Floats) -> None:
    for i in range(len(w)):
        w[i] = min(max(w[i], prior[i] - FARTHEST_WEIGHT), prior[i] + FARTHEST_WEIGHT)


class Fel(Learner):
    """Trained by the extended Kalman filter."""

    integral = Integral.FIXED

    def __init__(self, situation: Situation) -> None:
        head, slots, feedback = situation.head, situation.slots, situation.feedback
        self._head = head
        self._law = Network.new()
        law, axes = self._law[0], head[0].axes
        deviations = np.full(WEIGHTS, PRIOR_DEVIATION)
        super().__init__(situation, SHAPE.initial_weights(seed=0), deviations, law.score, law.ceiling)
        no_features = np.zeros((3, 0))
        self._add_feedforward = bind(
            _add_feedforward, self._law, head, slots, feedback, self.weights, no_features
        )
        self._prepare = bind(_prepare_update, self._law, head, slots, feedback, self.weights, no_features)
        self._jacobian, self._errors, self._step = law.jacobian, law.errors, law.step
        self._variances, self._surprise, self._drift = law.variances, law.surprise, law.drift
        law.stride = max(1, round(1 / (TRAINING_HZ * head[0].period_s)))
        law.variances[:] = np.where(np.arange(3) < axes, NOISE_VARIANCE, SKIP)
        law.drift[:] = DRIFT_VARIANCE
        self.forget()

    def configure(self, gaze: Gaze) -> None:
        self._learns = gaze.learning

    def start(self) -> None:
        self._law[0].taught_at = self._head[0].trusted_from = self._head[0].now
        self._step[:] = 0.0

    def control(self) -> None:
        self._add_feedforward()

    def learn(self) -> bool:
        if is_due := self._learns and self._prepare():
            self._update()
        return is_due

    def warm(self) -> None:
        self._update()

    def _update(self) -> None:
        self._train(self.weights, self._jacobian)
        _project(self.weights, self._prior)

    def _train(self, w: Floats, B: Floats) -> None:
        P = self.covariance
        ekf_update(w, P, B, self._errors, self._variances, GATE_SIGMAS, self._surprise, self._work)
        add_drift(P, self._drift, self.ceiling)

    def arrays(self) -> Arrays:
        return super().arrays() | {"state": self._law}


class MomentumFel(Fel):
    """Trained by backpropagation with momentum."""

    def _train(self, w: Floats, B: Floats) -> None:
        # The filter's gate: a wild update would throw the joint, and so make the next one wilder.
        gate = GATE_SIGMAS * math.sqrt(NOISE_VARIANCE)
        np.minimum(np.maximum(self._errors, -gate, out=self._errors), gate, out=self._errors)
        momentum_update(w, self._step, B, self._errors, RATE_OF_LEARNING, MOMENTUM)
