import pytest

from delta_plugin import CatalogTable
from etlantic import Graph, Pipeline, Profile, QualityAction, QualityGate, Rule, Sink, Source, Step
from etlantic.sdk import Given, expr


@pytest.fixture
def run(spark, schema):
    """Run source, gate, step and sink over the ids 0 to 3, of which 0 is invalid."""

    from pyspark.sql import functions as F

    def run(*consumers, transform=lambda rows: rows, request=None, **settings):
        source = Source(name="raw", asset="raw")
        gate = QualityGate(
            name="checked",
            input=source.result,
            rules=(Rule("positive", expr.native(F.col("id") > 0)),),
            on_failure=QualityAction.drop(),
        )
        step = Step(
            name="shaped", implementations={"pyspark": transform}, inputs={"rows": gate.result}
        )
        sink = Sink(name="published", input=step.result, asset="out")
        profile = Profile(
            engine="pyspark",
            engine_options={"session": spark},
            assets={"raw": Given("raw", spark.range(4)), "out": CatalogTable(f"{schema}.out")},
            consumers=consumers,
            **settings,
        )
        return Pipeline.from_graph(Graph("numbers", [source, gate, step, sink])).run(
            profile, request
        )

    return run
