"""Build one of the Makefile's environments, or with `pin` rewrite the constraints files.

It runs on a bare Python, and installs with a copy of uv that it keeps beside the environments.
"""

import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 - this runs before anything checks the version
    sys.exit("This needs Python 3.11 or later. Name one with: make PYTHON=python3.12 ...")

import tomllib

ROOT = Path(__file__).resolve().parents[1]
ENVS = Path(os.environ.get("ENVS", ROOT / ".venvs")).resolve()
CONSTRAINTS = ROOT / "constraints.txt"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
EXTRAS = set(PROJECT["project"]["optional-dependencies"]) - {"prefect"}

# Extras and dependency groups. `local` and `spark` each bring a package that imports as pyspark.
ENVIRONMENTS = {
    "demo": ({"local"}, []),
    "embedded": (EXTRAS - {"spark"}, ["test", "dev"]),
    "spark3": (EXTRAS - {"local"}, ["test", "spark3"]),
    "spark4": (EXTRAS - {"local"}, ["test", "spark4"]),
    "airflow": ({"polars", "delta", "contracts"}, ["orchestrated", "airflow"]),
    "prefect": ({"polars", "delta", "prefect"}, ["orchestrated"]),
}
# Each of these holds back packages that the others share, so it has pins of its own.
OWN_PINS = {name: ROOT / "scripts" / f"constraints-{name}.txt" for name in ("airflow", "prefect")}


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}Failed: {' '.join(done.args)}")
    return done.stdout


def uv(*arguments: object) -> str:
    home = ENVS / "uv"
    if not (home / "bin" / "uv").exists():
        run(sys.executable, "-m", "venv", "--clear", home)
        run(home / "bin" / "pip", "install", "--quiet", "--constraint", CONSTRAINTS, "uv")
    return run(home / "bin" / "uv", *arguments, "--system-certs")


def follow_pips_index() -> None:
    """uv does not read pip's settings, where a company's own index is usually named."""
    ask = [sys.executable, "-m", "pip", "config", "get", "global.index-url"]
    saved = subprocess.run(ask, capture_output=True, text=True).stdout.strip()
    if index := os.environ.get("PIP_INDEX_URL", saved):
        os.environ.setdefault("UV_DEFAULT_INDEX", index)


def requirements(name: str) -> list[str]:
    extras, groups = ENVIRONMENTS[name]
    return [*(f"--extra={extra}" for extra in sorted(extras)), *(f"--group={g}" for g in groups)]


def build(name: str) -> None:
    folder = ENVS / name
    uv("venv", "--quiet", "--clear", "--python", sys.executable, folder)
    install = ["pip", "install", "--quiet", "--python", folder]
    install += [] if name in OWN_PINS else ["--compile-bytecode"]  # Those import little of it.
    wanted = ["--editable", ".", "--requirements", "pyproject.toml", *requirements(name)]
    uv(*install, "--constraints", OWN_PINS.get(name, CONSTRAINTS), *wanted)


def pin(names: Iterable[str], path: Path) -> None:
    """Pin each package that has one version in all of these environments that hold it."""
    versions: dict[str, set[str]] = {}
    resolve = ["pip", "compile", "--quiet", "--no-header", "--no-annotate", "pyproject.toml"]
    for name in names:
        for line in uv(*resolve, "--python", sys.executable, *requirements(name)).splitlines():
            package, _, version = line.partition("==")
            versions.setdefault(package, set()).add(version)
    pins = (f"{name}=={min(found)}" for name, found in sorted(versions.items()) if len(found) == 1)
    header = "# Written by `make pins`. The versions of Spark are in pyproject.toml."
    path.write_text("\n".join([header, *pins, ""]), encoding="utf-8")


if __name__ == "__main__":
    follow_pips_index()
    if sys.argv[1] == "pin":
        # The embedded environment holds all that the demo's does.
        pin(ENVIRONMENTS.keys() - {"demo", *OWN_PINS}, CONSTRAINTS)
        for name, path in OWN_PINS.items():
            pin([name], path)
    else:
        build(sys.argv[1])
