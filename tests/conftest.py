import os
import signal
import sys
import uuid

import pytest

from tests.support.postgres import postgres_server
from tests.support.sessions import SETUPS


def pytest_addoption(parser):
    parser.addoption("--spark", choices=list(SETUPS), default="embedded", help="the Spark set-up")
    parser.addoption("--orchestrator", choices=["airflow", "prefect"], help="the one installed")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Mark the tests that use Spark, and leave out those that belong to another set-up."""
    setup = config.getoption("--orchestrator") or config.getoption("--spark")
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker("spark")
    items[:] = [
        item for item in items if all(setup in mark.args for mark in item.iter_markers("only"))
    ]


@pytest.fixture(scope="session")
def setup(request):
    return request.config.getoption("--spark")


@pytest.fixture(scope="session")
def warehouse(tmp_path_factory):
    return tmp_path_factory.mktemp("warehouse")


@pytest.fixture(scope="session")
def spark(setup, warehouse):
    os.environ["PYSPARK_PYTHON"] = sys.executable
    with SETUPS[setup](warehouse) as session:
        yield session


@pytest.fixture
def schema():
    """The name of a schema that no other test uses. It does not exist yet."""
    return f"t_{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def postgres():
    """One database on a real server, shared by all tests: keep to your own `schema`."""
    with postgres_server() as server:
        yield server


@pytest.fixture
def ctrl_c():
    """Make SIGINT raise, as it does in a terminal."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)
