"""What must hold of the compiled kernels. Numba reads its switches at import, hence the child processes."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

TRAINING = """
import json, tracemalloc
import numba, numpy as np
from numba.core.runtime import rtsys
from gazed.rt_loop.learning import covariance, ekf, network, score

shape = network.Shape(features=20, inputs=18, hidden=8, outputs=3)
rng = np.random.default_rng(0)
w, variances = shape.initial_weights(0), np.ones(shape.size)
P, work = covariance.new_covariance(variances), ekf.new_workspace(shape.size, 3)
units, y, B, surprise, R = np.zeros(8), np.zeros(3), np.zeros((3, shape.size)), np.zeros(3), np.full(3, 0.1)
drift, scores = np.full(shape.size, 1e-6), np.zeros((3, 4))
samples = [(rng.normal(size=(3, 20)), rng.normal(size=18), rng.normal(size=3)) for _ in range(8)]

def train(update):
    for features, x, errors in samples:
        network.linearise(w, features, x, units, y, B)
        update(w, P, B, errors, R, 3.0, surprise, work)
        covariance.add_drift(P, drift, variances)
        score.add_to_score(scores, 0, y[0], errors[0], 100.0)
"""

ALLOCATIONS = """
update = ekf.ekf_update

@numba.njit
def does_nothing(w, P, B, errors, R, gate, surprise, work):
    return 0

@numba.njit
def allocates_when_compiled(w, P, B, errors, R, gate, surprise, work):
    return update(w, P, B, errors.copy(), R, gate, surprise, work)

def allocates_in_python(w, P, B, errors, R, gate, surprise, work):
    return update(w, P, B * 1.0, errors, R, gate, surprise, work)

def cost(function):
    train(function)
    before = rtsys.get_allocation_stats().alloc
    tracemalloc.start()
    train(function)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"numba": rtsys.get_allocation_stats().alloc - before, "peak_bytes": peak}

def cost_of_passing_arguments():
    calls = [(w, *samples[0][:2], units, y, B), (w, P, B, y, R, surprise, work), (P, drift, variances)]
    return len(samples) * sum(map(len, [*calls, (scores,)]))

costs = {f.__name__: cost(f) for f in (update, does_nothing, allocates_when_compiled, allocates_in_python)}
print(json.dumps({**costs, "arguments": cost_of_passing_arguments()}))
"""

RESULTS = """
train(ekf.ekf_update)
print(json.dumps([*w, *covariance.full_covariance(P, len(w)).ravel(), score.r_squared(scores)]))
"""


def run(script, **environment):
    command = [sys.executable, "-c", TRAINING + script]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def costs():
    return run(ALLOCATIONS, NUMBA_NRT_STATS="1", NUMBA_DISABLE_JIT="0")


def allocates(costs, name):
    # Numba counts one small header for each array that Python passes in, even to an empty function.
    counted = costs[name]["numba"] > costs["arguments"]
    return counted or costs[name]["peak_bytes"] > costs["does_nothing"]["peak_bytes"]


def test_the_update_and_its_jacobian_allocate_no_array(costs):
    assert not allocates(costs, "ekf_update")
    assert costs["ekf_update"]["peak_bytes"] < 1024  # less than one row of the Jacobian


@pytest.mark.parametrize("name", ["allocates_when_compiled", "allocates_in_python"])
def test_an_added_allocation_is_noticed(costs, name):
    assert allocates(costs, name)


def test_results_are_the_same_with_the_compiler_off():
    compiled, plain = (run(RESULTS, NUMBA_DISABLE_JIT=switch) for switch in "01")
    np.testing.assert_allclose(compiled, plain, rtol=0, atol=1e-9)
