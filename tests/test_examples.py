"""The examples of `examples/extras`. `make fresh` runs each with only its own extra."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples" / "extras"
# Prefect has an environment of its own.
NAMES = {path.name for path in EXAMPLES.glob("*.py")} - {"run_on_prefect.py"}
ARGUMENTS = {"portable_step.py": ["polars"]}


@pytest.mark.parametrize("name", sorted(NAMES))
def test_the_example_runs(name, tmp_path, request):
    arguments = ARGUMENTS.get(name, [])
    if name == "copy_postgres.py":
        database = request.getfixturevalue("postgres").new_database()
        database.sql("CREATE TABLE orders (id serial); INSERT INTO orders DEFAULT VALUES")
        arguments = [database.url]
    command = [sys.executable, EXAMPLES / name, *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
