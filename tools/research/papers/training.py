"""The gaze paper's first table: a 9-10-3 network learns a three-axis pan-tilt's torques in three ways."""

import numpy as np

from ....config.load import load_rig
from ....rt_loop.compiler import Floats
from ...evaluation.measures import rms
from ...fit.scores import pooled_r2
from ...fit.training import BatchTrainer, EkfTrainer, Samples, predict, train_with_momentum
from ...sim.mechanism import MechanismPlant, mj
from ...sim.wam.physics import WAM_PHYSICS
from .comparison import Comparison

ROWS = 500
HIDDEN = 10
MOVE_S = 2.0
REACH_RAD = 1.0
RATE, MOMENTUM = 0.01, 0.9
NOISE_VARIANCE = 0.1
BATCH_ITERATIONS = 50
PUBLISHED = ("published", 0.980, -0.636, 0.978, None)
_PROTOCOLS = ("one move, in order", "one move, shuffled", "independent states")


def compare(seeds: range) -> Comparison:
    medians = np.median([_scores(seed) for seed in seeds], axis=0).tolist()
    return Comparison(
        "Training on a three-axis pan-tilt: R² on the training data",
        ("data", "batch", "momentum", "EKF", "EKF on new data"),
        [PUBLISHED, *((name, *row) for name, row in zip(_PROTOCOLS, medians, strict=True))],
    )


def _scores(seed: int) -> list[list[float]]:
    rng = np.random.default_rng(seed)
    move, other_move = _quintic_move(rng), _quintic_move(rng)
    states, other_states = rng.uniform(-REACH_RAD, REACH_RAD, (2, *move.shape))
    protocols = (move, other_move), (rng.permutation(move), other_move), (states, other_states)
    return [_train_three_ways(seed, *protocol) for protocol in protocols]


def _quintic_move(rng: np.random.Generator) -> Floats:
    """Rows of three angles, three speeds and three accelerations."""
    start_rad, end_rad = rng.uniform(-REACH_RAD, REACH_RAD, (2, 3))
    progress = np.polynomial.Polynomial([0, 0, 0, 10, -15, 6], domain=[0, MOVE_S], window=[0, 1])
    time_s = np.linspace(0, MOVE_S, ROWS)
    q, v, a = (np.outer(progress.deriv(order)(time_s), end_rad - start_rad) for order in range(3))
    return np.hstack([start_rad + q, v, a])


def _torques_nm(seed: int, states: Floats) -> Floats:
    """The pan-tilt is a WAM's wrist without friction, on a forearm that stands still."""
    mechanism = load_rig("wam").mechanism
    assert mechanism
    plant, head = MechanismPlant(mechanism, WAM_PHYSICS, "ideal", seed), mechanism.head
    model, data = plant.model, plant.data
    model.opt.disableflags |= int(mj.mjtDisableBit.mjDSBL_CONSTRAINT)
    model.dof_damping[:] = 0
    plant.place(mechanism.ready_rad)
    torques_nm = np.empty((len(states), mechanism.head_axes))
    for row, (q, v, a) in enumerate(states.reshape(len(states), 3, -1)):
        data.qpos[head], data.qvel[head], data.qacc[head] = q, v, a
        mj.mj_inverse(model, data)
        torques_nm[row] = data.qfrc_inverse[head]
    return torques_nm


def _train_three_ways(seed: int, states: Floats, new_states: Floats) -> list[float]:
    torques_nm, new_torques_nm = np.split(_torques_nm(seed, np.vstack([states, new_states])), 2)
    unit_nm = rms(torques_nm)
    no_features = np.zeros((ROWS, torques_nm.shape[1], 0))
    seen = Samples(no_features, states, torques_nm / unit_nm)
    new = Samples(no_features, new_states, new_torques_nm / unit_nm)
    shape = seen.shape(HIDDEN)
    start, variances = shape.initial_weights(seed), np.ones(shape.size)
    batch, ekf = BatchTrainer(shape, start, variances, BATCH_ITERATIONS), EkfTrainer(shape, start, variances)
    for trainer in (batch, ekf):
        trainer.train(seen, NOISE_VARIANCE)
    momentum = train_with_momentum(shape, start, seen, RATE, MOMENTUM)
    results = (batch.weights, seen), (momentum, seen), (ekf.weights, seen), (ekf.weights, new)
    return [pooled_r2(samples.targets, predict(shape, weights, samples)) for weights, samples in results]
