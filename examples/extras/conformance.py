"""The `testing` extra: put a store through the conformance suite."""

from etlantic.testing import StorageConformance

# isort: split
import pytest

from etlantic import Profile
from etlantic.storage import Parquet


class TestParquet(StorageConformance):
    @pytest.fixture
    def profile(self):
        return Profile(engine="fake")

    @pytest.fixture
    def storage(self, tmp_path):
        return Parquet(tmp_path / "stock.parquet")


if __name__ == "__main__":
    raise SystemExit(pytest.main([__file__, "-q", "--noconftest", "-p", "no:cacheprovider"]))
