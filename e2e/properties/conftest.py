from random import Random

import pytest

from properties.engine import Engine


def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, default=1, help="streams for each test (default: 1)")


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(metafunc.config.getoption("seeds")))


@pytest.fixture
def random(request, seed):
    """Seeded by the test's name, which holds `seed`: each test has its own streams."""
    return Random(request.node.name)


@pytest.fixture
def engine(program, tmp_path, random):
    return Engine(program, tmp_path, random)
