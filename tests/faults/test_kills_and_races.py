"""Killed or raced at any moment, a load shows only whole tables, and a rerun completes it."""

import pytest

from tests.faults import loads
from tests.faults.trials import interrupt, kill, race


def samples(**counts):
    faults = [(fault, counts.get(fault.__name__, 0)) for fault in (kill, race, interrupt)]
    return pytest.mark.parametrize(("fault", "sample"), faults)


@samples(kill=4, race=2)
@pytest.mark.parametrize(
    "kind", [loads.Facade, loads.Typed, loads.PostgresToDelta, loads.DeltaToPostgres, loads.OnSql]
)
def test_without_a_jvm(suffer, kind):
    suffer(kind)


@samples(kill=2)
@pytest.mark.only("connect")
def test_a_client_of_spark_connect(spark, suffer):
    suffer(loads.FacadeOnConnect)


@samples()
@pytest.mark.only("connect")
def test_a_merge_through_spark_connect(spark, suffer):
    suffer(loads.MergeOnConnect)


@pytest.mark.parametrize(("fault", "sample"), [(kill, 0)])
@pytest.mark.only("classic")
def test_a_whole_spark_driver(suffer):
    suffer(loads.FacadeOnClassic)
