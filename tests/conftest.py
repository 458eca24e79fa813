import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
import structlog
from hypothesis import HealthCheck, settings

# A first example may compile a kernel, so none has a deadline.
settings.register_profile(
    "gazed", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("gazed")


@pytest.fixture(autouse=True)
def _own_places(tmp_path_factory, monkeypatch):
    """No test may reach a daemon, or the weights, of whoever runs it."""
    folder = tmp_path_factory.mktemp("gazed")
    monkeypatch.setenv("GAZED_SOCKET", str(folder / "socket"))
    monkeypatch.setenv("GAZED_STATE_DIR", str(folder / "state"))


@pytest.fixture(autouse=True)
def _own_logging():
    yield
    structlog.reset_defaults()
