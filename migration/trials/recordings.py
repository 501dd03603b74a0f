"""Store SparkForge's side of a comparison, to use it where SparkForge cannot run."""

from __future__ import annotations

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import migration
from etlantic.sdk import Code, fault, limits, serialization
from migration.trials.bench import Bench
from migration.trials.model import FORMAT, Evidence, Trial

_TRIAL = "trial.json"
_START = (
    "import json, sys; job = json.load(sys.stdin); sys.path += job['path']; "
    "from migration.trials.recordings import work; work(job)"
)


def save(evidence: Evidence, folder: Path) -> None:
    check_empty(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for (run, table), frame in evidence.frames.items():
        place = _place(folder, evidence.trial, run, table)
        # By position, since Parquet readers differ on unusual column names.
        frame.toDF(*(f"c{i}" for i in range(len(frame.columns)))).write.parquet(place.as_uri())
        for marker in [*place.glob(".*.crc"), *place.glob("_SUCCESS")]:
            marker.unlink()
    text = json.dumps(dataclasses.asdict(evidence.trial), indent=1)
    (folder / _TRIAL).write_text(f"{text}\n", encoding="utf-8")


def check_empty(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise fault(Code.INVALID_ARGUMENT, f"{folder} is not empty, so it cannot take a recording.")


def load(folder: Path, bench: Bench) -> Evidence:
    try:
        trial = serialization.from_json(
            Trial, limits.read(folder / _TRIAL, limits.RECORD_BYTES), FORMAT
        )
    except OSError as error:
        message = f"{folder} holds no recording: {error.strerror}."
        raise fault(Code.UNREADABLE_DOCUMENT, message, "Make one with --record.") from error
    if trial.script_hash != bench.script_hash:
        message = f"{bench.path.name} has changed since it was recorded in {folder}."
        raise fault(Code.UNREADABLE_DOCUMENT, message, "Record it again.")
    frames = {
        (number, table): _read(bench.spark, _place(folder, trial, number, table), columns)
        for number, run in enumerate(trial.runs)
        for table, columns in run.tables.items()
        if columns is not None
    }
    return Evidence(trial, frames)


def from_other_python(python: Path, bench: Bench, runs: bool, legacy: Path | None) -> Evidence:
    """That Python starts its own Spark on our warehouse. Our packages come last on its path."""
    folder = Path(bench.enter_context(tempfile.TemporaryDirectory(prefix="sparkforge-")))
    job = {
        "path": [str(Path(migration.__file__).parents[1]), *filter(_is_installed, sys.path)],
        "script": str(bench.path),
        "params": bench.params,
        "args": bench.args,
        "pins": bench.pins,
        "runs": runs,
        "legacy": legacy and str(legacy),
        "warehouse": _warehouse(bench.spark),
        "folder": str(folder),
    }
    ours_alone = ("SPARK_CONNECT_MODE_ENABLED", "PYSPARK_PYTHON")
    environment = {name: value for name, value in os.environ.items() if name not in ours_alone}
    try:
        done = subprocess.run(
            [python, "-c", _START],
            input=json.dumps(job),
            capture_output=True,
            text=True,
            env=environment,
        )
    except OSError as error:
        raise fault(Code.NO_LEGACY, f"{python} cannot be started: {error.strerror}.") from error
    if done.returncode:
        cause = (done.stderr.strip().splitlines() or ["no message"])[-1]
        hint = "It needs Python 3.11 or later, SparkForge, PySpark and delta-spark."
        raise fault(Code.NO_LEGACY, f"{python} could not run SparkForge: {cause}", hint)
    return load(folder, bench)


def work(job: dict[str, Any]) -> None:
    from migration.sessions import start_session
    from migration.trials.libraries import Library

    library = Library.legacy(job["legacy"])
    spark = start_session("spark" if find_spec("delta") else "embedded", job["warehouse"])
    with Bench(job["script"], spark, job["params"], job["args"]) as bench:
        bench.pins = job["pins"]
        save(bench.trial(library, runs=job["runs"]), Path(job["folder"]))


def _is_installed(entry: str) -> bool:
    return entry.endswith(("site-packages", "dist-packages"))


def _warehouse(spark: Any) -> str:
    folder = str(spark.conf.get("spark.sql.warehouse.dir")).removeprefix("file:")
    if not Path(folder).is_dir():
        message = "Another Python can only share tables that lie in a local warehouse folder."
        raise fault(Code.NO_LEGACY, message, "Install SparkForge here, or give its src folder.")
    return folder


def _place(folder: Path, trial: Trial, run: int, table: str) -> Path:
    return folder.absolute() / f"run{run + 1}-table{list(trial.runs[run].tables).index(table) + 1}"


def _read(spark: Any, place: Path, columns: list[str]) -> Any:
    return spark.read.format("parquet").load(place.as_uri()).toDF(*columns)
