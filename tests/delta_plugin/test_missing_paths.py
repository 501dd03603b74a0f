import pytest
from pyspark.errors import AnalysisException

pytestmark = pytest.mark.only("embedded", "classic")


@pytest.mark.parametrize(
    ("reader", "name"), [("parquet", "typo"), ("csv", "*.typo"), ("json", "typo/day=1")]
)
def test_a_missing_path_is_an_error_and_not_an_empty_frame(spark, tmp_path, reader, name):
    with pytest.raises(AnalysisException, match=r"PATH_NOT_FOUND.*typo"):
        getattr(spark.read.schema("id long"), reader)(str(tmp_path / name)).count()


def test_each_of_several_paths_must_exist(spark, tmp_path):
    (rows := tmp_path / "a.csv").write_text("1\n2\n")
    for found in (str(rows), rows.as_uri(), f"{tmp_path}/*.csv", f"{tmp_path}/{{a,b}}.csv"):
        assert spark.read.schema("id long").csv(found).count() == 2
    with pytest.raises(AnalysisException, match=r"b\.csv"):
        spark.read.csv([str(rows), str(tmp_path / "b.csv")])


@pytest.mark.only("embedded")
def test_sql_text_still_reads_a_missing_path_as_no_columns(spark, tmp_path):
    assert spark.sql(f"SELECT * FROM parquet.`{tmp_path}/typo`").columns == []
