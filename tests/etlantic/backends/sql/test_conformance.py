import pytest

from etlantic import Profile
from etlantic.backends.sql import SqlTable
from etlantic.testing import EngineConformance, StorageConformance


class OnEachDatabase:
    @pytest.fixture
    def profile(self, url):
        return Profile(engine="sql", engine_options={"connection": url})


class TestEngine(OnEachDatabase, EngineConformance):
    pass


class TestTable(OnEachDatabase, StorageConformance):
    @pytest.fixture
    def storage(self):
        return SqlTable("stock")
