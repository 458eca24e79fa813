import pytest

from support.wam import BACKENDS, Bench


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def bench(backend):
    """Builds benches, once for each back end, and checks that no test made the driver misbehave."""
    built = []

    def build(**options):
        built.append(Bench(backend, **options))
        return built[-1]

    yield build
    for each in built:
        each.driver.close()
        assert not each.wam.misuse
