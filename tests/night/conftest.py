import pytest
from nights import Nights


@pytest.fixture
def make_nights(make_world):
    return lambda **options: Nights(make_world(nights=True, **options))


@pytest.fixture
def nights(make_nights):
    return make_nights()
