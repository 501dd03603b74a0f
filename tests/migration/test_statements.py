import pytest

from migration.statements import Effect, parse


@pytest.mark.parametrize(
    ("text", "target", "read"),
    [
        ("insert into a.b select * from c.d", "a.b", ["c.d"]),
        ("INSERT OVERWRITE TABLE `a`.`b` VALUES (1);", "`a`.`b`", []),
        ("/* note */ CREATE OR REPLACE TABLE t USING delta AS SELECT * FROM u", "t", ["u"]),
        ("-- why\nMERGE INTO a.b t USING src s ON 1 = 1 WHEN MATCHED THEN DELETE", "a.b", ["src"]),
        ("UPDATE a . b SET location = 'x'", "a . b", []),
        ("DELETE FROM b WHERE note = 'FROM c; DROP TABLE d'", "b", []),
    ],
)
def test_a_write_names_its_target_and_its_sources(text, target, read):
    found = parse(text)
    assert (found.effect, found.target.text) == (Effect.WRITES_TABLE, target)
    assert [name.text for name in found.names if name.certain] == read


def test_a_query_names_its_tables_but_not_its_own_definitions():
    found = parse("WITH w AS (SELECT 1) SELECT * FROM w JOIN a.b JOIN c VERSION AS OF 2, range(3)")
    assert found.effect is Effect.NONE
    assert [(name.text, name.queried) for name in found.names] == [("a.b", True), ("c", False)]


@pytest.mark.parametrize(
    "text",
    [
        "WITH w AS (SELECT 1) INSERT INTO t SELECT * FROM w",
        "WITH w AS (SELECT 1) UPDATE t SET x = 1",
        "FROM s INSERT INTO a SELECT * INSERT INTO b SELECT *",
        "EXPLAIN ANALYZE INSERT INTO t VALUES (1)",
        "SELECT 1; DROP TABLE t",
        "/* /* */ SELECT */ DROP TABLE t",
        "CREATE TABLE t USING delta LOCATION '/data/t'",
        "CREATE TABLE t USING parquet OPTIONS (path '/data/t')",
        "CREATE TABLE t (x int) TBLPROPERTIES ('path' = '/data/t')",
        "INSERT OVERWRITE DIRECTORY '/data/t' SELECT 1",
        "INSERT INTO IDENTIFIER(:t) VALUES (1)",
        "INSERT INTO ${table} VALUES (1)",
        "ALTER TABLE t RENAME TO u",
        "VACUUM t",
        "RESTORE TABLE t TO VERSION AS OF 1",
        "CREATE VIEW v AS SELECT 1",
        "GRANT SELECT ON t TO x",
        "",
    ],
)
def test_anything_else_is_not_taken_for_safe(text):
    assert parse(text).effect is Effect.OTHER
