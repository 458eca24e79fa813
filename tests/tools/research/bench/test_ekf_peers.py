import functools
import importlib.util

import numpy as np
import pytest

from gazed.rt_loop.learning.network import Shape
from gazed.tools.research.bench import ekf, ekf_filterpy, ekf_openblas


@pytest.mark.parametrize(
    "peer", [ekf_filterpy.filterpy, *(functools.partial(ekf_openblas.openblas, triangle=t) for t in "UL")]
)
def test_each_peer_does_the_same_work(peer):
    shape, weights, samples = ekf.workload(Shape(5, 4, 3, 3))
    trained = ekf.ours(shape, weights, samples[:20])()
    assert not np.allclose(trained, weights)
    np.testing.assert_allclose(peer(shape, weights, samples[:20])(), trained, atol=1e-8)


def test_a_missing_peer_is_reported_as_missing(monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda n: None if n == "filterpy" else find_spec(n))
    figure = next(ekf_filterpy.measure())
    assert (figure.name, figure.peer) == ("ekf-filterpy", None)
    assert figure.ours > 0 and "pip install filterpy" in figure.note
