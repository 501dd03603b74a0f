import pytest

from etlantic import Profile
from etlantic.testing import StorageConformance


class TestFeather(StorageConformance):
    @pytest.fixture
    def profile(self):
        return Profile(
            engine="polars", plugin_allowlist=["sparkforge-etlantic", "etlantic-feather"]
        )

    @pytest.fixture
    def storage(self, profile, tmp_path):
        return profile.storage(str(tmp_path / "stock.feather"))  # Through the entry point.
