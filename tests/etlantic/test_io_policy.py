import errno
import hashlib
import os
from dataclasses import replace

import pytest

from etlantic import (
    Code,
    DiagnosticError,
    JsonLinesHistory,
    Profile,
    Secret,
    io_policy,
    load_profile,
    save_profile,
)
from etlantic.io_policy import SafeIoPolicy
from tests.support.graphs import Bench, codes, sink, source


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / "outside.txt").write_text("private")
    (tmp_path / "root").mkdir()
    monkeypatch.chdir(tmp_path / "root")
    return tmp_path / "root"


@pytest.fixture
def policy(root):
    return SafeIoPolicy(approved_roots=[root], symlink_policy="reject")


def refused(code):
    return pytest.raises(DiagnosticError, match=code.value)


def copy(**settings):
    return Bench(source(), sink("out", "raw"), **settings)


@pytest.mark.parametrize("path", ["../outside.txt", "a/../../outside.txt", "../root2/a"])
def test_a_path_outside_the_roots_is_refused(policy, root, path):
    for act in (policy.read_bytes, lambda path: policy.write_text(path, "ours")):
        with refused(Code.PATH_REFUSED):
            act(path)
    assert (root.parent / "outside.txt").read_text() == "private"


@pytest.mark.parametrize("path", ["file", "folder/outside.txt", "dangling"])
def test_a_link_out_of_the_roots_is_refused(policy, root, path):
    for name, target in {"file": "../outside.txt", "folder": "..", "dangling": "../new"}.items():
        (root / name).symlink_to(target)
    for act in (policy.read_bytes, lambda path: policy.write_text(path, "ours")):
        with refused(Code.SYMLINK_REFUSED):
            act(path)
    assert (root.parent / "outside.txt").read_text() == "private"
    assert replace(policy, symlink_policy="follow").read_bytes("file") == b"private"


def test_a_linked_root_and_a_link_inside_it_are_ordinary(root, tmp_path):
    (home := tmp_path / "home").symlink_to(root)
    (root / "current").symlink_to("v2/report")
    for policy in (SafeIoPolicy(), SafeIoPolicy(approved_roots=home)):
        policy.write_text(home / "current", "text")
        assert policy.read_bytes(root / "current") == b"text"
    assert (root / "current").is_symlink()


def test_only_regular_files_are_used(policy):
    os.mkfifo("pipe")
    os.symlink("loop", "loop")
    for path in ("pipe", "loop", "."):
        with refused(Code.PATH_REFUSED):
            policy.read_bytes(path)


def test_sizes_are_bounded_both_ways(root):
    small = SafeIoPolicy(max_bytes=3)
    small.write_text("a", "123")
    with refused(Code.FILE_TOO_LARGE):
        small.write_text("a", "1234")
    assert small.read_bytes("a") == b"123"
    with refused(Code.FILE_TOO_LARGE):
        small.read_bytes(root.parent / "outside.txt")


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


def test_a_failed_write_leaves_the_old_file_and_no_draft(policy, root, monkeypatch):
    policy.write_text("a", "old")
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    with pytest.raises(DiagnosticError, match="a cannot be written: No space"):
        policy.write_text("a", "new")
    assert {path.name: path.read_text() for path in root.iterdir()} == {"a": "old"}


def test_a_write_keeps_the_files_permissions(policy, root):
    (root / "a").touch(0o600)
    policy.write_text("a", "new")
    assert (root / "a").stat().st_mode & 0o777 == 0o600


def test_a_mount_without_modes_or_fsync_can_be_written(policy, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(errno.EOPNOTSUPP))
    monkeypatch.setattr(os, "chmod", failing(errno.EPERM))
    for text in ("old", "new"):
        policy.write_text("a", text)
    assert policy.read_bytes("a") == b"new"


@pytest.mark.parametrize("damaged", ["a", "a.sha256"])
def test_a_digest_is_stored_and_demanded(root, damaged):
    policy, digest = SafeIoPolicy(require_digests=True), hashlib.sha256(b"new").hexdigest()
    policy.write_text("a", "old")
    assert policy.write_text("a", "new") == digest
    assert (policy.read_bytes("a"), (root / "a.sha256").read_text()) == (b"new", f"{digest}  a\n")
    (root / damaged).write_text("old")
    with refused(Code.DIGEST_MISMATCH):
        policy.read_bytes("a")


@pytest.mark.parametrize(("writes", "content"), [(0, b"old"), (1, b"old"), (2, b"new")])
def test_a_write_that_dies_between_file_and_digest_stays_readable(
    root, monkeypatch, writes, content
):
    policy = SafeIoPolicy(require_digests=True)
    policy.write_text("a", "old")
    steps = iter([io_policy.write_atomically] * writes + [failing(errno.EIO)])
    monkeypatch.setattr(io_policy, "write_atomically", lambda *given: next(steps)(*given))
    with refused(Code.FILE_UNUSABLE):
        policy.write_text("a", "new")
    assert policy.read_bytes("a") == content


@pytest.mark.parametrize("as_consumer", [False, True])
def test_a_profile_refuses_a_history_outside_its_roots(policy, as_consumer):
    history = JsonLinesHistory("../runs.jsonl")
    with refused(Code.PATH_REFUSED):
        Profile(
            io_policy=policy, **{"consumers": [history]} if as_consumer else {"history": history}
        )


@pytest.mark.parametrize("link", ["runs.jsonl", "runs.jsonl.lock"])
def test_a_history_is_not_written_through_a_link(root, link):
    (root / link).symlink_to("../outside.txt")
    result = copy(history=JsonLinesHistory("runs.jsonl")).ok()
    assert (codes(result), "PMSEC102" in str(result.diagnostics[0])) == (
        [Code.CONSUMER_FAILED],
        True,
    )
    assert (root.parent / "outside.txt").read_text() == "private"


def test_a_history_is_bounded_by_the_line_and_not_by_its_length(root):
    result = copy().ok()
    history = JsonLinesHistory("runs.jsonl", SafeIoPolicy(max_bytes=len(result.to_json()) + 1))
    for _ in range(3):
        history.append(result)
    assert history.recent() == [result] * 3
    with refused(Code.FILE_TOO_LARGE):
        history.under(SafeIoPolicy(max_bytes=100)).recent()


def test_each_line_of_a_history_can_carry_a_digest(root):
    plain = JsonLinesHistory("runs.jsonl")
    bench = copy(history=plain, io_policy=SafeIoPolicy(require_digests=True))
    result = bench.ok()
    assert bench.profile.history.recent() == plain.recent() == [result]
    plain.path.write_text(plain.path.read_text().replace('"rows":2', '"rows":3'))
    with refused(Code.DIGEST_MISMATCH):
        plain.recent()
    plain.path.write_text(result.to_json())
    with refused(Code.DIGEST_MISMATCH):
        bench.profile.history.recent()


def test_a_saved_profile_names_the_same_places_from_any_folder(root):
    save_profile(Profile(assets={"raw": "in.csv", "out": "delta://out"}), "profiles/live.json")
    found = load_profile("profiles/live.json").assets
    assert found == {"raw": f"{root}/in.csv", "out": f"delta://{root}/out"}


def test_a_saved_profile_comes_back_the_same(root):
    policy = SafeIoPolicy(approved_roots=[root], require_digests=True)
    profile = Profile.production(
        assets={"raw": root / "in.csv", "out": f"delta://{root}/out"},
        history=JsonLinesHistory("runs.jsonl"),
        plugin_allowlist={"sparkforge-etlantic": None, "acme-secrets": ">=1"},
        tenant="acme",
        io_policy=policy,
    )
    save_profile(profile, "profiles/live.json")
    assert load_profile("profiles/live.json", policy).to_dict() == profile.to_dict()
    (root / "profiles/live.json").write_text("{}")
    with refused(Code.DIGEST_MISMATCH):
        load_profile("profiles/live.json", policy)
    with refused(Code.BAD_CONFIGURATION):
        load_profile("profiles/live.json")


@pytest.mark.parametrize(
    "settings",
    [
        {"assets": {"a": "postgresql://me:hunter22@db/x?table=t"}},
        {"engine_options": {"password": "hunter22"}},
        {"resources": {"db": Secret.from_env("DB")}},
        {"consumers": [print]},
    ],
)
def test_a_profile_with_code_or_a_secret_is_not_saved(root, settings):
    with pytest.raises(DiagnosticError, match=f"a secret in '{next(iter(settings))}'"):
        save_profile(Profile(**settings), "p.json")
    assert not list(root.iterdir())


def test_the_configuration_file_is_read_under_a_policy(root, monkeypatch):
    (root.parent / "shared.toml").write_text("[profiles.a]\nio_policy = {approved_roots = ['.']}")
    (root / "etlantic.toml").symlink_to("../shared.toml")
    with refused(Code.SYMLINK_REFUSED):
        load_profile("a")
    monkeypatch.setenv("ETLANTIC_APPROVED_ROOTS", str(root.parent))
    assert load_profile("a").io_policy == SafeIoPolicy(approved_roots=[root])
    (root.parent / "shared.toml").write_text("#" * (2**20 + 1))
    with refused(Code.FILE_TOO_LARGE):
        load_profile("a")


def test_the_command_keeps_its_history_and_report_in_the_roots(root):
    from click.testing import CliRunner

    from etlantic.cli import main

    (root / "etlantic.toml").write_text("[profiles.local]\nio_policy.approved_roots = ['state']")
    (root / "in.csv").write_text("id\n1\n")
    (root / "confined.py").write_text(
        "from etlantic import *\nclass Read(Pipeline):\n    raw = Extract(asset='in.csv')\n"
    )
    commands = ["run", "validate --sarif state/a.sarif", "validate --sarif b.sarif"]
    ended = [CliRunner().invoke(main, f"{command} confined.py") for command in commands]
    assert ([each.exit_code for each in ended], "PMSEC101" in ended[2].output) == ([0, 0, 2], True)
    assert {"a.sarif", "history.jsonl"} <= {path.name for path in (root / "state").rglob("*")}


def test_a_path_with_a_nul_is_refused(policy):
    with refused(Code.PATH_REFUSED):
        policy.read_bytes("report\0.json")
