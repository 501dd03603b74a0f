import pytest

from tests.sparkforge_compat.support import Table


@pytest.fixture
def table(spark, warehouse, schema):
    """`table("clean")` is that table of this test's schema."""
    return lambda name: Table(spark, warehouse, f"{schema}.{name}")
