-- DuckDB. It reads a table named after each input, and does not check the contracts.

-- Output 'result'
SELECT
  "id" AS "id",
  "at" AS "at"
FROM (
  WITH "_etl_q1" AS (
    SELECT
      "id",
      "at"
    FROM (
      SELECT
        "id" AS "id",
        "at" AS "at"
      FROM "readings"
    ) AS "_etl_input0"
  )
  SELECT
    "id",
    "at"
  FROM "_etl_q1"
  WHERE
    "id" >= CAST(0 AS BIGINT)
) AS "anon_1";
