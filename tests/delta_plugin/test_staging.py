import math

from delta_plugin import TableName, catalog_of


def test_held_rows_keep_a_nan_beside_a_single_other_value(spark, schema):
    frame = spark.createDataFrame([(1.5,), (math.nan,)], "x double").coalesce(1)
    with catalog_of(spark).hold(TableName.parse(schema), frame) as held:
        assert sorted(math.isnan(row.x) for row in held.collect()) == [False, True]
