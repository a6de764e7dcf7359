import pytest

from connectors.job import Job
from connectors.services import kafka as broker
from connectors.services.registry import PASSWORD, USER, Registry
from harness import certificates as authority
from harness import postgres, store, web


@pytest.fixture
def job(program, tmp_path):
    return Job(program, tmp_path / "job")


@pytest.fixture
def other(program, tmp_path):
    return Job(program, tmp_path / "other")


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return authority.make(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def kafka(tmp_path_factory, certificates):
    with broker.running(tmp_path_factory.mktemp("kafka"), certificates) as running:
        yield running


@pytest.fixture(scope="session")
def postgres_server(certificates):
    with postgres.running(certificates) as running:
        yield running


@pytest.fixture
def database(postgres_server):
    return postgres_server.another()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with store.running(tmp_path_factory.mktemp("s3")) as running:
        yield running


@pytest.fixture
def registry():
    registry = Registry()
    with web.serving(registry.serve) as url:
        named = {"url": url, "username": USER, "password": PASSWORD}
        registry.options = {f"schemaRegistry.{name}": value for name, value in named.items()}
        yield registry


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes all tests of the broker, so that there is just one."""
    for item in items:
        if "kafka" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("kafka"))
