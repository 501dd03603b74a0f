"""Killed or raced at any moment, a load shows only whole tables, and a rerun completes it."""

import pyarrow as pa
import pytest

import etlantic as et
from delta_plugin import CatalogTable
from etlantic.sdk import Given
from tests.faults import loads
from tests.faults.trials import interrupt, kill, race
from tests.support.copies import lake_ids


def samples(**counts):
    faults = [(fault, counts.get(fault.__name__, 0)) for fault in (kill, race, interrupt)]
    return pytest.mark.parametrize(("fault", "sample"), faults)


@samples(kill=3, race=2)
@pytest.mark.parametrize(
    "kind", [loads.Facade, loads.Typed, loads.PostgresToDelta, loads.DeltaToPostgres, loads.OnSql]
)
def test_without_a_jvm(suffer, kind):
    suffer(kind)


@samples(kill=2)
@pytest.mark.only("connect")
def test_a_client_of_spark_connect(spark, suffer):
    suffer(loads.FacadeOnConnect)


@pytest.mark.only("connect")
def test_the_loser_of_an_overlapping_spark_write_is_told_so(spark, schema, warehouse, tmp_path):
    """The rival commits while the job of the first is running."""
    from deltalake import CommitProperties, Transaction, write_deltalake
    from pyspark.sql import functions as F

    def overtake(id_):
        claim = CommitProperties(app_transactions=[Transaction("etlantic", 1)])
        write_deltalake(folder, pa.table({"id": [9]}), mode="append", commit_properties=claim)
        return id_

    def append(rows):
        raw = et.Source(name="raw", asset="raw")
        sink = et.Sink(name="out", input=raw.result, asset="out", write=et.WriteIntent.append())
        assets = {"raw": Given("raw", rows), "out": CatalogTable(f"{schema}.out")}
        profile = et.Profile(engine="pyspark", engine_options={"session": spark}, assets=assets)
        return et.Pipeline.from_graph(et.Graph("copy", [raw, sink])).run(profile)

    folder, one = str(warehouse / f"{schema}.db" / "out"), spark.range(0, 1, 1, 1)
    append(one).raise_for_errors()
    (error,) = append(one.select(F.udf(overtake, "long")("id").alias("id"))).errors
    assert error.code == "PMWRITE702" and "DELTA_CONCURRENT" in error.message
    assert lake_ids(folder) == [0, 9]


@samples()
@pytest.mark.only("connect")
def test_a_merge_through_spark_connect(spark, suffer):
    suffer(loads.MergeOnConnect)


@pytest.mark.parametrize(("fault", "sample"), [(kill, 0)])
@pytest.mark.only("classic")
def test_a_whole_spark_driver(suffer):
    suffer(loads.FacadeOnClassic)
