import random
import uuid
from collections import Counter
from functools import partial

import pytest

from tests.faults import loads
from tests.faults.trials import Reference, Trial


def pytest_addoption(parser):
    """These are known when the command names this folder."""
    parser.addoption("--kills", type=int, help="how often to kill each load")
    parser.addoption("--races", type=int, help="how often to race each load")
    parser.addoption("--interrupts", type=int, help="how often to press Ctrl-C in each load")
    parser.addoption("--fault-seed", default="0", help="chooses the moments of the faults")


def pytest_collection_modifyitems(config, items):
    """Leave out the faults of which none is wanted."""
    items[:] = [item for item in items if "suffer" not in item.fixturenames or _wanted(item)]


def _wanted(item):
    fault, sample = (item.callspec.params[name] for name in ("fault", "sample"))
    asked = item.config.getoption(f"--{fault.__name__}s")
    return sample if asked is None else asked


@pytest.fixture(scope="session")
def new_load(request, tmp_path_factory):
    def make(kind):
        folder = tmp_path_factory.mktemp(kind.__name__)
        if issubclass(kind, loads.Recipe):
            return kind(folder, request.getfixturevalue("postgres").new_database())
        if issubclass(kind, loads.FacadeOnConnect):
            address = f"sc://{request.getfixturevalue('spark').client._builder.endpoint}"
            warehouse = request.getfixturevalue("warehouse")
            return kind(folder, f"t_{uuid.uuid4().hex[:12]}", address, warehouse)
        return kind(folder)

    return make


@pytest.fixture(scope="session")
def references():
    return {}


@pytest.fixture
def new_trial(request, new_load, references):
    chance = random.Random(f"{request.config.getoption('--fault-seed')} {request.node.name}")

    def refer(kind, steps):
        if kind not in references or len(references[kind].traces) < steps:
            references[kind] = Reference.of(new_load(kind), steps)
        return references[kind]

    return lambda kind: Trial(new_load(kind), partial(refer, kind), chance)


@pytest.fixture
def suffer(request, new_trial, fault, sample, capsys):
    """Repeats `fault`, `sample` times unless an option says otherwise. `-v` shows what it met."""
    met = Counter()

    def repeat(kind):
        while (missing := _wanted(request.node) - met.total()) > 0:
            trial = new_trial(kind)
            for result in trial.go(fault, loads.STEPS[:-1][:missing]):
                if result:  # A run may end before its moment.
                    met[f"{loads.STEPS[trial.step]}: {result}"] += 1

    yield repeat
    if request.config.getoption("verbose") > 0:
        with capsys.disabled():
            print("".join(f"\n{n:5}  {what}" for what, n in sorted(met.items())))
