"""The default law: learn the head's inverse dynamics, and predict across the delay."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....config.gaze import Gaze
from ....config.mechanism import Mechanism
from ...compiler import Boxed, Floats, bind, kernel, new_record
from ...controller import Arrays
from ...kinematics.vectors import ZERO, clip, vector
from .feedback import ROLL, loop_lag_s, scheduled
from .head import slot_at
from .learner import Learner
from .model import GRIP, HIDDEN, RIGID, SHAPE, dry_friction, evaluate, mount_at, own, prior
from .predictor import LARGEST_STEP_SHARE, PREDICTOR, predict
from .steering import steer
from .training import ENOUGH_LESSONS, LEAST_GRIP_SHARE, TRAINING, prepare_lesson, take_lesson

# The loop's whole lag in ms; the bandwidths of speed, position, observer and disturbance in rad/s; and the
# hopping speed over the root of the deceleration that stiction causes.
SCHEDULE = (
    (4.0, 320.0, 130.0, 200.0, 35.0, 0.015),
    (24.0, 350.0, 100.0, 175.0, 25.0, 0.019),
    (34.0, 246.0, 83.0, 130.0, 24.0, 0.038),
    (104.0, 200.0, 60.0, 100.0, 6.0, 0.048),
    (254.0, 200.0, 30.0, 80.0, 2.5, 0.055),
)
TRAINING_HZ = 100.0
REFRESH_HZ = 60.0
HALF_WINDOW_S = 0.026
HALF_SLOPE_S = 0.008
FIRST_STICTION = 0.25
REOPENING_SHARE = 0.02
FIRST_NOISE_SHARE = 0.02
# Until a joint has moved through enough lessons, it wiggles, and its friction is taken to be ever greater.
WIGGLE_SPEED_RAD_S = 0.5
WIGGLE_RAMP_S = 0.2
GIVE_UP_AFTER_S = 15.0
STUCK_SHARE, STUCK_FOR_S = 0.6, 0.12
GRIP_GROWTH_S = 0.2
# It goes on growing until the first motion is seen, and too much of it sends the light roll axis racing.
WARY_FROM_DELAY_S, WARY_DELAYS = 0.1, 6.0
TOP_GRIP_SHARE = 1.5
LOOSE_AFTER_LESSONS = 30


@kernel
def _start(predictors: Boxed, heads: Boxed, slots: Boxed, w: Floats) -> None:
    """Takes up the newest sample, and puts down to disturbance whatever effort friction cannot explain."""
    law, head = predictors[0], heads[0]
    state, slot = law.observed, slot_at(slots, head.now)
    evaluate(law.model, head, w, slot, mount_at(head, slots, float(head.now)), vector(head.sample), ZERO)
    law.index = math.floor(min(max(head.sample_at[0], head.now - len(slots)), head.now))
    law.evaluated_to = law.index - 1
    for j in range(head.axes):
        excess = slot.effort[j] - slot.load[j]
        state.q[j], state.v[j] = head.sample[j], slot_at(slots, law.index).reference_speed[j]
        state.friction[j] = clip(excess, dry_friction(law.model, w, j, slot.wear[j], 0.0, slot.effort[j]))
        state.applied[j], law.hop[j] = slot.effort[j], 0.0
        law.disturbance[j] = excess - state.friction[j]
        law.wiggle_speed[j] = law.sense_q[j] = law.sense_v[j] = law.resuming[j] = 0.0


@kernel
def _apply_lesson(
    predictors: Boxed, trainings: Boxed, heads: Boxed, w: Floats, P: Floats, started_at: Boxed
) -> None:
    law, training, head = predictors[0], trainings[0], heads[0]
    interval_s = training.stride * head.period_s
    may_excite = (head.now - started_at[0]) * head.period_s < GIVE_UP_AFTER_S
    for j in range(head.axes):
        # The observer had already made up for what the model has just learned.
        absorbed = law.disturbance[j]
        law.disturbance[j] -= min(max(training.shift[j], min(absorbed, 0.0)), max(absorbed, 0.0))
        training.model.stiction[j] = law.model.stiction[j]
        law.model.ripple_centre[j] = training.model.ripple_centre[j]
        excite = may_excite and training.lessons[j] < ENOUGH_LESSONS
        wanted = min(WIGGLE_SPEED_RAD_S, head.top_speed[j] / 2) if excite else 0.0
        law.wiggle_speed[j] += clip(
            wanted - law.wiggle_speed[j], WIGGLE_SPEED_RAD_S * interval_s / WIGGLE_RAMP_S
        )
        law.stuck_s[j] = law.stuck_s[j] + interval_s if training.resting[j] > STUCK_SHARE else 0.0
        if excite and training.lessons[j] < LOOSE_AFTER_LESSONS and law.stuck_s[j] > STUCK_FOR_S:
            grip, unit = w[own(j) + GRIP], head.torque_unit[j]
            wary_s = WARY_DELAYS * max(head.delay_s - WARY_FROM_DELAY_S, 0.0) if j == ROLL else 0.0
            growth_s = GRIP_GROWTH_S + 2 * head.delay_s + wary_s
            growth = max(grip, LEAST_GRIP_SHARE * unit) * interval_s / growth_s
            w[own(j) + GRIP] = min(grip + growth, TOP_GRIP_SHARE * unit)
            P[own(j) + GRIP, own(j) + GRIP] = training.ceiling[own(j) + GRIP]


class Predictive(Learner):
    def __init__(self, mechanism: Mechanism, head: Boxed, slots: Boxed) -> None:
        self._head, self._slots = head, slots
        self._law, self._training = new_record(PREDICTOR), new_record(TRAINING)
        self._started_at = np.zeros(1, np.int64)
        training, period_s = self._training[0], float(head["period_s"][0])
        weights, deviations = prior(mechanism, head)
        super().__init__(weights, deviations, training["score"], training["ceiling"])
        training["stride"] = max(1, round(1 / (TRAINING_HZ * period_s)))
        training["half_window"] = max(2, round(HALF_WINDOW_S / period_s))
        training["half_slope"] = max(1, round(HALF_SLOPE_S / period_s))
        self._law["refresh_stride"] = max(1, round(1 / (REFRESH_HZ * period_s)))
        reopening, _, second = SHAPE.split(training["reopening"])
        reopening[:RIGID] = second[:, HIDDEN] = REOPENING_SHARE
        training["reopening"] *= deviations**2
        w, P = self.weights, self.covariance
        self._predict = bind(predict, self._law, head, slots, w)
        self._steer = bind(steer, self._law, head, slots, w)
        self._prepare = bind(prepare_lesson, self._training, head, slots, w)
        self._take_lesson = bind(take_lesson, self._training, head, w, P, self._work)
        self._apply_lesson = bind(_apply_lesson, self._law, self._training, head, w, P, self._started_at)
        self.forget()

    def forget(self) -> None:
        super().forget()
        training = self._training[0]
        training["noise"] = (FIRST_NOISE_SHARE * self._head["torque_unit"][0]) ** 2
        self._law["model"]["stiction"] = training["model"]["stiction"] = FIRST_STICTION
        training["lessons"] = training["mean_surprise"] = training["periodograms"] = 0

    def configure(self, gaze: Gaze) -> None:
        speed, position, observer, disturbance, hop = scheduled(loop_lag_s(self._head), SCHEDULE)
        law, fastest = self._law, LARGEST_STEP_SHARE / self._head["period_s"][0]
        law["speed_rad_s"] = speed = min(gaze.control_scale * speed, 2 * fastest)
        law["position_rad_s"] = min(gaze.control_scale * position, speed / 2)
        law["observer_rad_s"] = observer = min(gaze.observer_scale * observer, fastest)
        law["disturbance_rad_s"] = min(gaze.disturbance_scale * disturbance, observer / 2)
        law["hop_scale"], law["learns"] = gaze.hop_scale * hop, gaze.learning
        law["wiggle_speed"] *= gaze.learning

    def start(self) -> None:
        self._started_at[:] = self._head["now"]
        self._training["centre"] = self._head["trusted_from"] = self._head["now"]
        self._training["model"]["stiction"] = self._law["model"]["stiction"]
        self._law["model"]["ripple_centre"] = self._training["model"]["ripple_centre"]
        _start(self._law, self._head, self._slots, self.weights)

    def control(self) -> None:
        self._predict()
        self._steer()

    def _update(self) -> None:
        self._take_lesson()
        self._apply_lesson()

    def check(self, learned: Mapping[str, NDArray[Any]]) -> None:
        super().check(learned)
        if not np.all((learned["stiction"] >= 0) & (learned["stiction"] <= 1) & (learned["noise"] > 0)):
            raise ValueError("the saved gaze model holds impossible stiction or noise")

    def arrays(self) -> Arrays:
        own_arrays = {"predictor": self._law, "training": self._training, "started_at": self._started_at}
        return super().arrays() | own_arrays

    def learned(self) -> Arrays:
        training = self._training[0]
        kept = {name: training[name] for name in ("noise", "lessons")}
        return (
            super().learned()
            | kept
            | {
                "ripple_centre": training["model"]["ripple_centre"],
                "stiction": self._law[0]["model"]["stiction"],
            }
        )
