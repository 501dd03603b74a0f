import pytest

from delta_plugin import CatalogStaging, CatalogTable, DeltaTable
from etlantic import Profile
from etlantic.storage import Csv, Json, JsonLines, Memory, Parquet
from etlantic.testing import EngineConformance, StorageConformance
from etlantic.testing.harness import WithProfile

FEED = {"delta.enableChangeDataFeed": True}
STORES = {
    "memory": lambda path: Memory(),
    "csv": Csv,
    "json": Json,
    "jsonl": JsonLines,
    "parquet": Parquet,
    "delta": lambda path: DeltaTable(path, table_properties=FEED),
}


class OnSpark:
    @pytest.fixture
    def profile(self, spark, schema):
        options = {"session": spark}
        return Profile(engine="pyspark", engine_options=options, staging=CatalogStaging(schema))


class TestLocalEngines(EngineConformance):
    @pytest.fixture(params=["polars", "pandas", "fake"])
    def profile(self, request):
        return Profile(engine=request.param)


@pytest.mark.only("embedded")
class TestPySpark(OnSpark, EngineConformance):
    pass


class TestStoresOnPolars(StorageConformance):
    @pytest.fixture
    def profile(self):
        return Profile(engine="polars")

    @pytest.fixture(params=STORES)
    def storage(self, request, tmp_path):
        return STORES[request.param](tmp_path / "stock")


class TestStoresOnPandas(TestStoresOnPolars):
    @pytest.fixture
    def profile(self):
        return Profile(engine="pandas")

    @pytest.fixture(params=["parquet", "delta"])
    def storage(self, request, tmp_path):
        return STORES[request.param](tmp_path / "stock")


class InCatalog(OnSpark):
    @pytest.fixture
    def storage(self, schema):
        return CatalogTable(f"{schema}.stock", table_properties=FEED)


@pytest.mark.only("embedded")
class TestCatalogTable(InCatalog, StorageConformance):
    pass


@pytest.mark.only("classic", "connect")
class TestOnTheJvm(InCatalog, WithProfile):
    """The checks of what differs there. The whole suite takes minutes."""

    harness = StorageConformance.harness
    test_operations = EngineConformance.test_each_operation_is_three_valued_as_in_sql
    test_merge = StorageConformance.test_a_merge_updates_inserts_and_deletes
    test_changes = StorageConformance.test_versions_and_changes_say_what_happened


@pytest.mark.only("embedded")
class TestDeltaPathOnSpark(OnSpark, StorageConformance):
    @pytest.fixture
    def storage(self, tmp_path):
        return STORES["delta"](tmp_path / "stock")
