from pathlib import Path

import pytest

from etlantic import Code, DiagnosticError, load_profile


@pytest.fixture
def configure(tmp_path, monkeypatch):
    (tmp_path / "deep").mkdir()
    monkeypatch.chdir(tmp_path / "deep")
    return lambda text: (tmp_path / "etlantic.toml").write_bytes(text.encode())


def test_local_is_built_in(configure):
    assert (load_profile("local").name, load_profile("local").engine) == ("local", "polars")


def test_paths_start_at_the_file_and_variables_are_filled(configure, tmp_path, monkeypatch):
    monkeypatch.setenv("DAY", "monday")
    configure('\ufeff[profiles.production]\r\nassets = {raw = "in/${DAY}.csv"}\r\n')
    profile = load_profile("production")
    assert Path(profile.assets["raw"]) == tmp_path / "in" / "monday.csv"
    assert profile.retry is not None


@pytest.mark.parametrize("asset", ["table:shop.orders", "delta://s3://lake/t", "s3://lake/orders"])
def test_only_a_path_starts_at_the_file(configure, asset):
    configure(f'[profiles.local]\nassets = {{orders = "{asset}"}}')
    assert load_profile("local").assets["orders"] == asset


def test_a_delta_tables_path_starts_at_the_file_too(configure, tmp_path):
    configure('[profiles.local]\nassets = {orders = "delta://lake/orders"}')
    assert load_profile("local").assets["orders"] == f"delta://{tmp_path / 'lake' / 'orders'}"


def test_a_profile_may_extend_one_written_in_python(configure, tmp_path):
    source = "from etlantic import Profile\nbase = Profile(engine='fake', assets={'a': 'a.csv'})"
    (tmp_path / "base_profiles.py").write_text(source)
    configure('[profiles.mine]\ntemplate = "base_profiles.py:base"\nassets = {b = "b.csv"}')
    profile = load_profile("mine")
    assert (profile.name, profile.engine, list(profile.assets)) == ("mine", "fake", ["a", "b"])


@pytest.mark.parametrize(
    ("text", "code", "named"),
    [
        ("[profiles.nigthly]", Code.UNKNOWN_PROFILE, "Did you mean 'nigthly'"),
        ("[profiles.nightly]\nengin = 'x'", Code.BAD_CONFIGURATION, "Did you mean 'engine'"),
        ("[profiles.nightly]\nengine = polars", Code.BAD_CONFIGURATION, "line 2"),
        ("[profile.nightly]", Code.BAD_CONFIGURATION, "'profile' outside"),
        ("[profiles.nightly]\nconcurrency = '4'", Code.BAD_CONFIGURATION, "'concurrency'"),
        ("[profiles.nightly]\nassets = {a = 1}", Code.BAD_CONFIGURATION, "path or URL"),
        ('[profiles.nightly]\nassets = {a = "out\\new.csv"}', Code.BAD_CONFIGURATION, "backslash"),
        ("[profiles.nightly]\nretry = {tries = 1}", Code.BAD_CONFIGURATION, "tries"),
        ("[profiles.nightly]\ntemplate = 'prod'", Code.BAD_CONFIGURATION, "'prod'"),
        ("[profiles.nightly]\nhistory = '${NOT_SET_}'", Code.BAD_CONFIGURATION, "NOT_SET_"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(configure, text, code, named):
    configure(text)
    with pytest.raises(DiagnosticError) as raised:
        load_profile("nightly")
    assert (raised.value.diagnostics[0].code, named in str(raised.value)) == (code, True)
