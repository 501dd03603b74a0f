"""An empty environment and an empty working folder."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.test_docs import program

ROOT = Path(__file__).parents[2]
NAME = "sparkforge-etlantic"


def run(*command, check=True, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert not (check and done.returncode), f"{command}\n{done.stdout}\n{done.stderr}"
    return done


class Machine:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "env"
        theirs = ("PYTHONPATH", "PREFECT_", "AIRFLOW_", "OPENLINEAGE_")
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith(theirs)} | {
            # The orchestrators keep to this folder and to loopback.
            "AIRFLOW_HOME": str(folder / "airflow"),
            "AIRFLOW__API__BASE_URL": "http://127.0.0.1",
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "PREFECT_HOME": str(folder / "prefect"),
            "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "300",
            "DO_NOT_TRACK": "1",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.home, ignore_errors=True)

    def create(self, python=sys.executable):
        self.uv("venv", "--no-python-downloads", "--python", python, self.home)

    def uv(self, *arguments):
        from uv import find_uv_bin

        return run(find_uv_bin(), *arguments, "--system-certs", cwd=self.folder).stdout

    def install(self, *requirements):
        self.uv("pip", "install", "--python", self.home, *requirements)

    def packages(self):
        listed = json.loads(self.uv("pip", "list", "--python", self.home, "--format", "json"))
        return {package["name"].lower(): package["version"] for package in listed}

    def run(self, command, *arguments, check=True, folder=None):
        """Run one of the environment's programs, by default in a new empty folder."""
        folder = folder or tempfile.mkdtemp(dir=self.folder)
        path = self.home / "bin" / command
        return run(path, *arguments, check=check, cwd=folder, env=self.variables)

    def script(self, name, text):
        (path := self.folder / name).write_text(text, encoding="utf-8")
        return path

    def page(self, name):
        """A page's samples, as a script."""
        return self.script(f"{Path(name).stem}_page.py", program(ROOT / name))

    def main_job_on_spark(self, *more_cells):
        """The README's pipeline, on a JVM session in place of the embedded one."""
        text, removed = re.subn(r"(?m)^.*embedded_session.*$", "", program(ROOT / "README.md"))
        assert removed == 2
        cells = "\n# COMMAND ----------\n".join(["# Databricks notebook source", text, *more_cells])
        self.run("sparkforge", "run", "--engine", "spark", self.script("main_job.py", cells))
