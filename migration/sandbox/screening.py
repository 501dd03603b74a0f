"""Refuse code, before it runs, that could write where no guard would see it."""

from __future__ import annotations

import dis
import re
from collections.abc import Iterator
from itertools import pairwise
from types import CodeType

_MODULES = re.compile(
    r"(adbc_\w+|cffi|connectorx|ctypes|cx_Oracle|databricks\.(connect|sql)|deltalake|duckdb"
    r"|delta_plugin|etlantic"
    r"|moltres|multiprocessing|MySQLdb|oracledb|psycopg2?|pyarrow\.fs|pyodbc|sql_pipeline_builder"
    r"|sqlalchemy)(\..*)?"
)
_NAMES = re.compile(
    r"_j(vm|sc|df|sparkSession|write|writer|catalog)|_gateway|remote|foreach\w*|saveAs\w+File"
    r"|saveAs\w+Dataset|to_(parquet|feather|orc|hdf|sql)|tofile|sink_\w+|\w+Writer(?<!LogWriter)"
    r"|write_(parquet|csv|ipc|json|ndjson|avro|delta|database|table|dataset|to_dataset|feather)"
    r"|SqlPipelineBuilder|OSFile|memory_map|output_stream"
)
_SAFE_WRITERS = ("DataFrameWriter", "DictWriter", "ExcelWriter")
_SHIPS_CODE = frozenset(
    {
        "udf",
        "udtf",
        "pandas_udf",
        "mapInPandas",
        "mapInArrow",
        "applyInPandas",
        "applyInArrow",
        "rdd",
    }
    | {"parallelize"}
)
_SIDE_EFFECTS = frozenset(
    {"open", "remove", "unlink", "rmtree", "rename", "write_text", "write_bytes", "to_csv"}
    | {"system", "subprocess", "requests", "urlopen", "boto3", "shutil", "sqlite3"}
)
_READS_FILES = ("ls", "head", "mounts", "help")


class Screen:
    """Remembers what it has seen, since a notebook defines a function and ships it cells later."""

    def __init__(self) -> None:
        self._ships_code = False
        self._uses_ml = False
        self._effect: tuple[str, int] | None = None

    def objection(self, code: CodeType) -> tuple[str, int] | None:
        """What the code does that cannot be contained, and on which line."""
        for part in _parts(code):
            steps = [step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]
            for step, following in pairwise(steps):
                if step.opcode not in dis.hasname or step.opname.startswith("STORE"):
                    continue
                line = (step.positions and step.positions.lineno) or part.co_firstlineno
                if action := self._judge(step, following, part is not code, line):
                    return action, line
        if self._ships_code and self._effect:
            name, line = self._effect
            return f"sends functions to Spark's workers, and one of its functions uses {name}", line
        return None

    def _judge(
        self, step: dis.Instruction, following: dis.Instruction, in_function: bool, line: int
    ) -> str | None:
        name = step.argval
        if step.opname == "IMPORT_NAME":
            self._uses_ml |= name.startswith("pyspark.ml")
            return f"imports {name}" if _MODULES.fullmatch(name) else None
        if _NAMES.fullmatch(name) and name not in _SAFE_WRITERS and step.opname != "LOAD_NAME":
            return f"uses {name}" if step.opname != "LOAD_GLOBAL" else None
        attribute = step.opname in ("LOAD_ATTR", "LOAD_METHOD")
        if attribute and name == "fs" and following.argval not in _READS_FILES:
            return "changes files through dbutils.fs"
        if attribute and name == "notebook" and following.argval == "run":
            return "starts another notebook"
        if name == "save" and self._uses_ml:
            return "saves a model"
        self._ships_code |= name in _SHIPS_CODE
        if in_function and name in _SIDE_EFFECTS:
            self._effect = self._effect or (name, line)
        return None


def _parts(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _parts(constant)
