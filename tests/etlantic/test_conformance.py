import pytest

from etlantic.sdk import load_plugin
from etlantic.testing.expressions import ExpressionChecks


class TestLocalEngines(ExpressionChecks):
    @pytest.fixture(params=["polars", "pandas", "fake"])
    def engine(self, request):
        return load_plugin("engines", request.param)()


class TestPySpark(ExpressionChecks):
    @pytest.fixture
    def engine(self, spark):
        return load_plugin("engines", "pyspark")(spark)
