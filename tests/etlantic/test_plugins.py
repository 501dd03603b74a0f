"""The example plugin, built as a wheel and installed as its own package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from etlantic import Code, DiagnosticError, Phase, Profile, load_profile
from etlantic.cli import main
from etlantic.plugins import discovery, load_plugin, probe
from etlantic.plugins.manifest import FILE_NAME, Manifest
from tests.support.graphs import Bench, codes, sink, source
from tests.test_packaging import ROOT, build_wheel, run

EXAMPLE = ROOT / "examples" / "plugin"
OURS, THEIRS, MODULE = "sparkforge-etlantic", "etlantic-feather", "etlantic_feather"
BOTH = [OURS, THEIRS]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    from uv import find_uv_bin

    folder = tmp_path_factory.mktemp("site")
    wheel = build_wheel(EXAMPLE, tmp_path_factory.mktemp("wheel"))
    offline = ["--offline", "--no-cache", "--no-deps", "--python", sys.executable]
    run(find_uv_bin(), "pip", "install", *offline, "--target", folder, wheel)
    return folder


def forget_plugins():
    for cached in (discovery._installed, discovery.candidates, load_plugin, probe.probe):
        cached.cache_clear()
    sys.modules.pop(MODULE, None)


@pytest.fixture
def site(installed, tmp_path, monkeypatch):
    """A copy of the installation, on the path, that a test may damage."""
    folder = shutil.copytree(installed, tmp_path / "site")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.chdir(tmp_path)
    forget_plugins()
    yield folder
    forget_plugins()


def bench(**settings):
    return Bench(source(), sink("out", "raw"), assets={"out": "out.feather"}, **settings)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def entry_points(site):
    return next(site.glob("*.dist-info")) / "entry_points.txt"


def assert_refused(made, code, phase):
    assert [(found.code, found.phase) for found in made.faults()] == [(code, phase)]
    with pytest.raises(DiagnosticError, match=code.value):
        made.run()
    assert MODULE not in sys.modules


def test_the_example_passes_the_conformance_suite(installed, tmp_path):
    tests = shutil.copytree(EXAMPLE / "tests", tmp_path / "tests")
    environment = {**os.environ, "PYTHONPATH": str(installed)}
    assert "2 passed" in run(sys.executable, "-m", "pytest", tests, cwd=tmp_path, env=environment)


def test_an_allowed_plugin_runs_in_production_after_its_probe(site):
    allowed = ["SparkForge_ETLantic", THEIRS]
    made = bench(security_mode="production", plugin_allowlist=allowed, require_plugin_probe=True)
    assert made.ok()["out"].materialization.rows == 2
    assert Path("out.feather").read_bytes().startswith(b"ARROW1")
    assert Path(sys.modules[MODULE].__file__).is_relative_to(site)


def test_a_plugin_outside_the_allowlist_is_never_imported(site):
    (site / MODULE / "__init__.py").write_text(f"open({str(site / 'ran')!r}, 'w')")
    made = bench(plugin_allowlist=[OURS], require_plugin_probe=True)
    assert_refused(made, Code.PLUGIN_NOT_ALLOWED, Phase.PLUGIN_TRUST)
    assert not (site / "ran").exists()


def test_our_own_plugins_need_allowing_too(site):
    assert set(codes(bench(plugin_allowlist=[THEIRS]).faults())) == {Code.PLUGIN_NOT_ALLOWED}


@pytest.mark.parametrize("setting", ["name", "security_mode"])
def test_production_needs_an_allowlist(site, setting):
    assert_refused(bench(**{setting: "production"}), Code.ALLOWLIST_REQUIRED, Phase.PLUGIN_TRUST)


def test_the_production_templates_trust_no_stranger(site):
    with pytest.raises(DiagnosticError, match="PMPLUG420"):
        Profile.production(name="nightly").storage("a.feather")
    with pytest.raises(DiagnosticError, match="PMPLUG421"):
        load_profile("production").storage("a.feather")


DAMAGE = {
    "edited": lambda site, manifest: edit(manifest, ":Feather", ":Other"),
    "extended": lambda site, manifest: edit(manifest, '"format"', '"more": 1, "format"'),
    "cut short": lambda site, manifest: manifest.write_text(manifest.read_text()[:40]),
    "nested": lambda site, manifest: manifest.write_text("[" * 100_000),
    "not text": lambda site, manifest: manifest.write_bytes(b"\xff\x00\xfe"),
    "another's": lambda site, manifest: shutil.copy(ROOT / "etlantic" / FILE_NAME, manifest),
    "entry point": lambda site, manifest: edit(entry_points(site), ":Feather", ":Path"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_tampered_manifest_is_refused_in_any_profile(site, damage):
    DAMAGE[damage](site, site / MODULE / FILE_NAME)
    assert_refused(bench(), Code("PMPLUG411"), Phase.PLUGIN_DISCOVERY)


def test_a_plugin_without_a_manifest_is_refused_and_harms_no_other(site):
    (site / MODULE / FILE_NAME).unlink()
    assert_refused(bench(), Code.MANIFEST_MISSING, Phase.PLUGIN_DISCOVERY)
    assert Bench(source(), sink("out", "raw"), assets={"out": "out.csv"}).run().success


def test_a_pinned_digest_notices_a_manifest_that_was_written_anew(site):
    path = site / MODULE / FILE_NAME
    pins = {OURS: None, THEIRS: Manifest.from_json(path.read_bytes()).digest}
    assert bench(plugin_allowlist=pins).faults() == ()
    forget_plugins()
    edit(entry_points(site), ":Feather", ":Path")
    path.write_text(
        Manifest(THEIRS, {"etlantic.storage": {".feather": f"{MODULE}:Path"}}).to_json()
    )
    assert_refused(bench(plugin_allowlist=pins), Code.PLUGIN_NOT_ALLOWED, Phase.PLUGIN_TRUST)


def test_a_version_can_be_pinned(site):
    newer = bench(plugin_allowlist={OURS: None, THEIRS: ">=2"})
    assert_refused(newer, Code.PLUGIN_NOT_ALLOWED, Phase.PLUGIN_TRUST)
    assert bench(plugin_allowlist={OURS: None, THEIRS: ">=1,<2"}).faults() == ()


@pytest.mark.parametrize("allowlist", [["a==1"], [""], ["*"], [3], {"a": "newest"}, {"a": 1}])
def test_a_malformed_allowlist_is_refused(allowlist):
    with pytest.raises(DiagnosticError, match="plugin_allowlist cannot take"):
        Profile(plugin_allowlist=allowlist)


def test_a_plugin_cannot_take_over_a_name(site):
    edit(entry_points(site), ".feather", ".csv")
    nodes, assets = (source(), sink("out", "raw")), {"out": "out.csv"}
    assert_refused(Bench(*nodes, assets=assets), Code.AMBIGUOUS_PLUGIN, Phase.PLUGIN_DISCOVERY)
    assert Bench(*nodes, assets=assets, plugin_allowlist=[OURS]).run().success


def test_a_plugin_in_a_namespace_package_is_found_without_importing_it(site):
    (site / "acme").mkdir()
    (site / MODULE).rename(site / "acme" / "stores")
    edit(entry_points(site), f"{MODULE}:", "acme.stores:")
    manifest = Manifest(THEIRS, {"etlantic.storage": {".feather": "acme.stores:Feather"}})
    (site / "acme" / "stores" / FILE_NAME).write_text(manifest.to_json())
    Profile().plugin_trust.choose("storage", ".feather")
    assert "acme" not in sys.modules


def test_a_zipped_plugin_works(site, monkeypatch):
    monkeypatch.syspath_prepend(shutil.make_archive("zipped", "zip", site))
    shutil.rmtree(site)
    assert bench().run().success


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("import os; os._exit(0)", "ended with status 0"),
        ("Feather = 3", "cannot be called"),
        ("import os; os.environ['SHOP_PASSWORD']", "KeyError: 'SHOP_PASSWORD'"),
    ],
)
def test_a_failed_probe_keeps_the_plugin_out_of_this_process(site, monkeypatch, code, why):
    monkeypatch.setenv("SHOP_PASSWORD", "not for probes")
    (site / MODULE / "__init__.py").write_text(code)
    made = bench(engine="fake", require_plugin_probe=True)
    assert_refused(made, Code.PROBE_FAILED, Phase.PLUGIN_TRUST)
    assert why in made.faults()[0].message


def test_a_probe_that_hangs_is_ended(site, monkeypatch):
    (site / MODULE / "__init__.py").write_text("import threading; threading.Event().wait()")
    monkeypatch.setattr(probe, "SECONDS", 0.5)
    with pytest.raises(DiagnosticError, match="did not load within"):
        Profile(require_plugin_probe=True).storage("a.feather")


def test_a_failed_import_is_a_finding(site):
    (site / MODULE / "__init__.py").write_text("import not_installed_anywhere")
    assert_refused(bench(), Code.PLUGIN_BROKEN, Phase.PLUGIN_DISCOVERY)


@pytest.mark.parametrize(
    ("allowed", "rule", "phase"),
    [(BOTH, "PMPLUG411", "plugin_discovery"), ([OURS], "PMPLUG421", "plugin_trust")],
)
def test_validate_and_sarif_give_the_phase(site, allowed, rule, phase):
    DAMAGE["edited"](site, site / MODULE / FILE_NAME)
    Path("etlantic.toml").write_text(f"[profiles.production]\nplugin_allowlist = {allowed}")
    Path("feathered.py").write_text(
        "from etlantic import *\n"
        "class Copy(Pipeline):\n"
        "    raw = Extract(asset='in.csv')\n"
        "    out = Load(input=raw.result, asset='out.feather')\n"
    )
    command = ["validate", "feathered.py", "-p", "production", "--sarif", "found.sarif"]
    done = subprocess.run(
        [sys.executable, "-m", "etlantic.cli", *command],
        env={**os.environ, "PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stderr
    assert f"{rule} [{phase}]" in done.stdout
    (found,) = json.loads(Path("found.sarif").read_text())["runs"][0]["results"]
    assert (found["ruleId"], found["properties"]["phase"]) == (rule, phase)


def manifest(*arguments):
    return CliRunner().invoke(main, ["manifest", *map(str, arguments)])


@pytest.mark.parametrize("project", [ROOT, EXAMPLE], ids=["ours", "example"])
def test_the_committed_manifests_are_current(project):
    assert manifest(project, "--check").exit_code == 0, "Run: etlantic manifest"


def test_the_command_follows_the_entry_points(tmp_path):
    project = shutil.copytree(EXAMPLE, tmp_path / "project")
    edit(project / "pyproject.toml", '".feather"', '".arrow"')
    assert [manifest(project, *flags).exit_code for flags in (["--check"], [], ["--check"])] == [
        1,
        0,
        0,
    ]
    assert '".arrow"' in (project / MODULE / FILE_NAME).read_text()


@pytest.mark.parametrize("text", [None, "=", "[tool]", "[project]\nname = 'a'"])
def test_the_command_refuses_what_is_no_plugin_project(tmp_path, text):
    text and (tmp_path / "pyproject.toml").write_text(text)
    done = manifest(tmp_path)
    assert (done.exit_code, "pyproject.toml" in done.output) == (2, True)
