"""The built wheel, installed into empty environments that hold only its base dependencies."""

import re
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib.metadata import PathDistribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
OURS, RIVAL = "sparkforge-etlantic", "pipeline-builder"
WHOSE = "from pipeline_builder import PipelineBuilder; print(PipelineBuilder.__module__)"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def build_wheel(project, folder):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=project)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    rival = tmp_path_factory.mktemp("rival")
    (rival / "pyproject.toml").write_text(f'[project]\nname = "{RIVAL}"\nversion = "2.9.4"\n')
    (rival / "pipeline_builder").mkdir()
    (rival / "pipeline_builder" / "__init__.py").write_text("class PipelineBuilder: ...\n")
    return {
        OURS: build_wheel(ROOT, tmp_path_factory.mktemp("ours")),
        RIVAL: build_wheel(rival, rival / "dist"),
    }


def pulled_in(package):
    """Every distribution that a plain install of `package` brings."""
    for needed in map(Requirement, package.requires or ()):
        if needed.marker is None or needed.marker.evaluate({"extra": ""}):
            yield (found := distribution(needed.name))
            yield from pulled_in(found)


@pytest.fixture(scope="module")
def dependencies(wheels):
    [info] = [p for p in zipfile.Path(wheels[OURS]).iterdir() if p.name.endswith(".dist-info")]
    return {package.name: package for package in pulled_in(PathDistribution(info))}


class Environment:
    def __init__(self, folder, wheels, dependencies):
        venv.create(folder, symlinks=True)
        self.folder, self._wheels = folder, wheels
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        for package in dependencies.values():
            for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
                (packages / top).symlink_to(package.locate_file(top))

    def install(self, *names):
        for name in names:
            self._pip("install", "--no-deps", self._wheels[name])

    def uninstall(self, name):
        self._pip("uninstall", name)

    def python(self, code):
        return run(self.folder / "bin" / "python", "-c", code, cwd=self.folder)

    def _pip(self, *arguments):
        from uv import find_uv_bin

        run(find_uv_bin(), "pip", *arguments, "--offline", "--no-cache", "--python", self.folder)


@pytest.fixture
def env(tmp_path, wheels, dependencies):
    return Environment(tmp_path, wheels, dependencies)


def test_a_plain_install_brings_no_engine(dependencies):
    assert "pydantic" in dependencies
    assert not [name for name in dependencies if re.search("spark|sail|arrow|delta|pandas", name)]


def test_the_wheel_owns_none_of_sparkforges_files(wheels):
    tops = {name.split("/")[0] for name in zipfile.ZipFile(wheels[OURS]).namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {
        "delta_plugin",
        "etlantic",
        "migration",
        "sparkforge_compat",
        "sparkforge_etlantic.pth",
    }


def test_sparkforges_import_names_work_without_pyspark(env):
    env.install(OURS)
    printed = env.python(
        "from importlib.util import find_spec\n"
        "from pipeline_builder.engine_config import configure_engine\n"
        "from pipeline_builder.models import PipelineConfig\n"
        "from pipeline_builder_base.errors import ValidationError\n"
        f"{WHOSE}\n"
        "print(find_spec('pyspark'))"
    )
    assert printed.split() == ["sparkforge_compat.builder", "None"]


def test_importing_the_builder_leaves_an_installed_pyspark_unimported():
    code = f"import sys; {WHOSE}; print('pyspark' in sys.modules)"
    assert run(sys.executable, "-c", code).split() == ["sparkforge_compat.builder", "False"]


def test_a_pyarrow_that_is_too_old_for_files_names_the_extra():
    code = "import pyarrow; pyarrow.__version__ = '14.0.1'; import etlantic.storage"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pyarrow 21 or later, as this is 14.0.1. Install the 'arrow' extra" in done.stderr


def test_the_wheels_own_plugins_pass_their_manifest_check(env):
    env.install(OURS)
    profile = f"etlantic.Profile.production(plugin_allowlist=[{OURS!r}])"
    code = f"import etlantic; print({profile}.plugin_trust.choose('storage', 'delta').origin.name)"
    assert env.python(code) == OURS


def test_the_demo_names_the_extra_that_a_plain_install_lacks(env):
    env.install(OURS)
    command = [env.folder / "bin" / "sparkforge", "demo"]
    done = subprocess.run(command, cwd=env.folder, capture_output=True, text=True)
    assert done.returncode == 2
    assert "Install the 'local' extra" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("order", [(OURS, RIVAL), (RIVAL, OURS)], ids=["ours first", "ours last"])
def test_sparkforge_keeps_its_names_until_install_is_called(env, order):
    env.install(*order)
    printed = env.python(f"{WHOSE}; import sparkforge_compat; sparkforge_compat.install(); {WHOSE}")
    assert printed.split() == ["pipeline_builder", "sparkforge_compat.builder"]


@pytest.mark.parametrize(
    ("removed", "left"), [(OURS, "pipeline_builder"), (RIVAL, "sparkforge_compat.builder")]
)
def test_uninstalling_either_leaves_the_other_working(env, removed, left):
    env.install(RIVAL, OURS)
    env.python(WHOSE)  # This leaves a __pycache__ behind.
    env.uninstall(removed)
    assert env.python(WHOSE) == left


def test_the_engine_knows_no_medallion_word():
    files = [path for path in (ROOT / "etlantic").rglob("*") if path.is_file()]
    sources = [path for path in files if "__pycache__" not in path.parts]
    word = re.compile(rb"(?i)bronze|silver|gold|medallion")
    assert sources
    assert [path for path in sources if word.search(path.name.encode() + path.read_bytes())] == []
