"""Write a new generation of stored files: python -m tests.formats.generate"""

import getpass
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path
from types import ModuleType

import pyarrow.parquet as pq

import etlantic as et
from tests.support import sessions
from tests.support.postgres import binaries, postgres_server

HERE = Path(__file__).parent
FOLDER = "/generation"
"""Stands for the generation's own folder, where a format needs an absolute path."""


def generations():
    return sorted(HERE.glob("generations/*"), key=lambda path: int(path.name))


def texts(folder):
    """What each file says, with Parquet decoded."""
    for path in sorted(each for each in folder.rglob("*") if each.is_file()):
        if path.suffix == ".parquet":
            table = pq.ParquetFile(path).read()
            yield path, f"{table.to_pylist()} {table.schema.metadata}"
        else:
            yield path, path.read_text(encoding="utf-8")


def write(folder):
    with chdir(folder), postgres_server() as db:
        pipelines = _pipelines()
        _write_warehouse(pipelines)
        for day in range(1, pipelines.DAYS + 1):
            pipelines.Readings.run(pipelines.on_delta(day)).raise_for_errors()
            pipelines.Plain.run(pipelines.on_sqlite(day)).raise_for_errors()
            pipelines.add_orders(db, day)
            for copy in pipelines.copies(db.url):
                copy.run()
        pipelines.Snapshot.run(pipelines.with_artifacts()).raise_for_errors()
        _write_documents(pipelines)
        _dump_databases(db)
    _make_anonymous(folder)


def _pipelines():
    """Plans and results name the file that declared each node, so it is given a plain name."""
    module = sys.modules["pipelines"] = ModuleType("pipelines")
    exec(compile((HERE / "pipelines.py").read_text(), "pipelines.py", "exec"), vars(module))
    return module


def _write_warehouse(pipelines):
    with sessions.embedded("tables") as spark:
        for day in range(1, pipelines.DAYS + 1):
            pipelines.shop(spark, "shop", day).raise_for_errors()
        spark.sql(
            f"CREATE TABLE linked USING delta LOCATION '{Path('tables/shop.db/totals').resolve()}'"
        )


def _write_documents(pipelines):
    from etlantic.plugins.manifest import FILE_NAME, Manifest

    Path("plan.json").write_text(pipelines.Readings.plan(pipelines.on_delta(1)).to_json())
    et.save_profile(pipelines.with_artifacts(), "profile.json")
    plugin = Manifest("example", {"etlantic.storage": {".avro": "example:Avro"}})
    Path(FILE_NAME).write_text(plugin.to_json())
    with tempfile.TemporaryDirectory() as elsewhere:
        source = shutil.copy(HERE / "pipelines.py", elsewhere)
        command = ["generate", f"{source}:Readings", "--out", "contracts"]
        subprocess.run([sys.executable, "-m", "etlantic.cli", *command], check=True)
    Path("contracts/index.html").unlink()  # For people only.


def _dump_databases(db):
    with closing(sqlite3.connect("readings.db")) as connection:
        Path("sqlite.sql").write_text("\n".join(connection.iterdump()) + "\n")
    os.remove("readings.db")
    command = [binaries() / "pg_dump", "--no-owner", "--inserts", db.url]
    lines = subprocess.check_output(command, text=True).splitlines(keepends=True)
    kept = (line for line in lines if not re.match(r"--|SET |\\|$", line))
    Path("postgres.sql").write_text("".join(kept))


def _make_anonymous(folder):
    for lock in list(folder.rglob("*.lock")):
        lock.unlink()
    names = "|".join(map(re.escape, (socket.gethostname(), getpass.getuser())))
    places = (HERE.parents[1], Path.home(), tempfile.gettempdir(), sys.prefix, "127.0.0.1")
    for path, text in texts(folder):
        if str(folder) in text and path.suffix != ".parquet":
            path.write_text(text := text.replace(str(folder), FOLDER), encoding="utf-8")
        if found := re.search(
            "|".join([rf"\b({names})\b", *map(re.escape, map(str, places))]), text
        ):
            raise SystemExit(f"{path.relative_to(folder)} would tell of this machine: {found[0]}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as draft:
        (written := Path(draft).resolve() / "generation").mkdir()
        write(written)
        print(shutil.copytree(written, HERE / "generations" / str(len(generations()) + 1)))
