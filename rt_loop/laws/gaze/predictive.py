"""The default law: learn the head's dynamics, and predict across the delay."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from ....config.gaze import Gaze
from ...compiler import Boxed, Floats, bind, kernel
from ...controller import Arrays
from ...kinematics.vectors import clip
from ...state import Box, State
from .constants import DETAIL_SHARE, LEARNING_S, LOAD_SHARE, OCTAVE_S, RECENT_S, TRAINING_HZ, WIGGLE_RAD_S
from .gains import derive
from .head import Head, Slot, slot_at
from .law import Situation
from .learner import Learner
from .model import DELAY, prior
from .observer import Observer, observe, predict, start_observing
from .steering import Steering, steer
from .training import Training, take_lesson


class Law(State):
    observer: Observer
    steering: Steering
    training: Training


@kernel
def _derive_gains(law: Law, head: Head) -> None:
    observer, training = law.observer, law.training
    for j in range(head.axes):
        inertia_kg_m2 = observer.model.mass_matrix[j, j]
        derive(observer.gains[j], observer.responses[j], head, j, inertia_kg_m2, training.trained_s[j])


@kernel
def _explore(law: Law, head: Head, j: int, interval_s: float) -> None:
    """An untrained joint wiggles until it has taught enough, and on through a sweep for its resonance."""
    response, wiggle_rad_s = law.observer.responses[j], law.steering.wiggle_rad_s
    is_new = response.resonance_rad_s == 0.0 and not response.is_sweeping and law.observer.learns
    if is_new and law.training.trained_s[j] > LEARNING_S:
        # One after the other, so that no two are at one frequency.
        response.is_sweeping, response.sweep_from = True, head.now + round(j * OCTAVE_S / 2 / head.period_s)
    # A joint that sticks is shaken harder. Left to its friction's estimate, it would break away overrated.
    wanted_rad_s = WIGGLE_RAD_S * (3 - 2 * min(2 * law.training.travel_rad_s[j] / WIGGLE_RAD_S, 1.0))
    wanted_rad_s = min(wanted_rad_s, head.top_speed[j] / 2) * (is_new or response.is_sweeping)
    step_rad_s = WIGGLE_RAD_S * interval_s / (RECENT_S + head.delay_s)
    wiggle_rad_s[j] += clip(wanted_rad_s - wiggle_rad_s[j], step_rad_s)


@kernel
def start(laws: Box[Law], heads: Box[Head], slots: Box[Slot], w: Floats) -> None:
    law, head = laws[0], heads[0]
    start_observing(law.observer, head, slots, w)
    law.training.taught_at = head.now
    for j in range(head.axes):
        law.steering.wiggle_rad_s[j] = law.steering.hop[j] = law.training.pace_rad_s[j] = 0.0
        law.steering.lean[j] = law.observer.responses[j].peak_s_rad_nm = 0.0
        law.observer.responses[j].is_sweeping = False
        # The machine may have changed since the law last ran.
        if law.observer.learns:
            law.training.trained_s[j] = min(law.training.trained_s[j], 2 * LEARNING_S)
        buzz = law.observer.gains[j].buzz
        buzz.slow = buzz.slower = buzz.mean_square = 0.0
    _derive_gains(law, head)


@kernel
def control(laws: Box[Law], heads: Box[Head], slots: Box[Slot], w: Floats) -> None:
    law, head = laws[0], heads[0]
    observe(law.observer, head, slots, w)
    predict(law.observer, head, slots, w)
    steer(law.steering, law.observer, head, slots, w)


@kernel
def learn(
    laws: Box[Law], heads: Box[Head], slots: Box[Slot], ticks: Boxed, w: Floats, P: Floats, work: Floats
) -> bool:
    law, head = laws[0], heads[0]
    observer, training = law.observer, law.training
    interval_s = (head.now - training.taught_at) * head.period_s
    if interval_s + head.period_s / 2 < 1 / TRAINING_HZ:
        return False
    slot, wiggle_rad_s = slot_at(slots, observer.index), law.steering.wiggle_rad_s[:]
    has_taught = observer.learns and take_lesson(training, observer, head, slot, wiggle_rad_s, w, P, work)
    training.taught_at = head.now
    for j in range(head.axes):
        _explore(law, head, j, interval_s)
        # A model that nothing contradicts regains some trust, or a joint at rest would stay slack.
        if not (has_taught or wiggle_rad_s[j]) and training.trained_s[j] < LEARNING_S:
            training.trained_s[j] += interval_s
    _derive_gains(law, head)
    ticks[0].head_delay_s = head.delay_s + w[DELAY]
    return has_taught


class Predictive(Learner):
    predicts = True

    def __init__(self, situation: Situation) -> None:
        heads, slots, ticks = situation.head, situation.slots, situation.ticks
        self._heads, self._laws = heads, Law.new()
        self.observer, self.training = self._laws[0].observer, self._laws[0].training
        self.steering = self._laws[0].steering
        super().__init__(
            situation, *prior(situation.mechanism, heads[0]), self.training.score, self.training.ceiling
        )
        self._start = bind(start, self._laws, heads, slots, self.weights)
        self._control = bind(control, self._laws, heads, slots, self.weights)
        self._learn = bind(learn, self._laws, heads, slots, ticks, self.weights, self.covariance, self._work)
        self.forget()

    def forget(self) -> None:
        super().forget()
        training, observer = self.training, self.observer
        training.noise_nm2[:] = (DETAIL_SHARE * LOAD_SHARE * self._heads[0].torque_limit_nm) ** 2
        for array in (training.trained_s, training.surprise, training.periodograms, observer.responses):
            array[:] = 0

    def configure(self, gaze: Gaze) -> None:
        for scale in ("control_scale", "observer_scale", "disturbance_scale"):
            self.observer.gains[scale] = getattr(gaze, scale)
        self.steering.hop_scale, self.observer.learns = gaze.hop_scale, gaze.learning

    def start(self) -> None:
        self._start()

    def control(self) -> None:
        self._control()

    def learn(self) -> bool:
        return self._learn()

    def check(self, learned: Mapping[str, NDArray[Any]]) -> None:
        super().check(learned)
        measured = (learned[name] for name in ("trained_s", "resonance_rad_s", "resonance_s_rad_nm"))
        if (learned["noise_nm2"] <= 0).any() or any((array < 0).any() for array in measured):
            raise ValueError("the saved gaze model holds an impossible noise or resonance")

    def arrays(self) -> Arrays:
        return super().arrays() | {"state": self._laws}

    def learned(self) -> Arrays:
        observer, training = self.observer, self.training
        found = {name: observer.responses[name] for name in ("resonance_rad_s", "resonance_s_rad_nm")}
        found |= {"noise_nm2": training.noise_nm2, "trained_s": training.trained_s}
        return super().learned() | found | {"wave_centre_rad": observer.model.wave_centre_rad}
