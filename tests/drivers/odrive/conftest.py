import pytest

from support.bench import pantilt_bench


@pytest.fixture
def boards():
    benches = []

    def build(*settings, jammed=True, **config):
        benches.append(bench := pantilt_bench("pantilt", *settings, jammed=jammed))
        for axis in bench.emulator.axes:
            vars(axis.config).update(config)
        return bench

    yield build
    for bench in benches:
        bench.device.close()
