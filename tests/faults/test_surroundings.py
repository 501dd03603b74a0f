"""A full disk, a read-only folder or a lost connection gives a coded error, and loses nothing."""

import ctypes
import errno
import os
import resource
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pytest

from tests.faults import loads
from tests.faults.relay import Relay
from tests.faults.workers import Outcome

ON_DISK = pytest.mark.parametrize("kind", [loads.Facade, loads.Typed, loads.PostgresToDelta])
TWO_STEPS = loads.STEPS[:2]
DISK_FULL, ACCESS_REFUSED = {"PMRUN531"}, {"PMRUN532"}
UNREACHABLE, OUTCOME_UNKNOWN = "PMRUN530", "PMWRITE703"


@contextmanager
def small_disk(folder):
    """False where mounting is not allowed."""
    command = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder]
    mounted = sys.platform == "linux" and not subprocess.run(command, check=False).returncode
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(folder, spare):
    filler = folder / "filler"
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        filler.write_bytes(bytes(9 << 20))
    os.truncate(filler, filler.stat().st_size - spare)
    try:
        yield
    finally:
        filler.unlink()


def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def obey_permissions():
    """Root gives up its capabilities, and is then only the owner of its files."""
    if os.geteuid() == 0:
        header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, nothing) == 0


@contextmanager
def read_only(folder):
    modes = {path: path.stat().st_mode for path in (folder, *folder.rglob("*"))}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


def expect(outcome, codes, *words):
    assert outcome.codes == codes, outcome.errors
    assert any(word in error for word in words for error in outcome.errors), outcome.errors


@ON_DISK
def test_a_full_disk(new_trial, kind):
    def ever_more_room(trial):
        for spare in range(0, 1 << 20, 4096 * trial.random.randint(8, 16)):
            with filled(trial.load.output, spare):
                outcome = trial.worker.run(trial.step)
            if not outcome.errors:
                return spare
            expect(outcome, DISK_FULL, "No space left")
            trial.check()
        pytest.fail("There was never room")

    def only_small_files(trial):
        with trial.new_worker(handicap=partial(limit_files, 4096)) as worker:
            expect(worker.run(trial.step), DISK_FULL, "File too large")
        return True

    trial = new_trial(kind)
    with small_disk(trial.load.output) as mounted:
        assert all(list(trial.go(ever_more_room if mounted else only_small_files, TWO_STEPS)))


@ON_DISK
def test_a_read_only_folder(new_trial, kind):
    def refuse(trial):
        with read_only(trial.load.output), trial.new_worker(handicap=obey_permissions) as worker:
            expect(worker.run(trial.step), ACCESS_REFUSED, str(trial.load.output))
        return trial.progress()

    assert list(new_trial(kind).go(refuse, TWO_STEPS)) == ["none", "none"]


@pytest.mark.only("classic", "connect")
def test_a_full_or_read_only_disk_under_the_jvm(spark, schema, warehouse, tmp_path):
    """The JVM cannot be handicapped once it runs, so this needs a disk of its own."""
    load, folder = loads.MergeOnConnect(tmp_path, schema, "", warehouse), warehouse / f"{schema}.db"
    folder.mkdir()
    with small_disk(folder) as mounted:
        if not mounted:
            pytest.skip("Mounting is not allowed here")
        assert load.run(spark, 0) == []
        before = load.tables()
        subprocess.run(["mount", "-o", "remount,ro", folder], check=True)
        expect(Outcome(load.run(spark, 2)), ACCESS_REFUSED, "Read-only")
        subprocess.run(["mount", "-o", "remount,rw", folder], check=True)
        with filled(folder, 0):
            expect(Outcome(load.run(spark, 2)), DISK_FULL, "No space left")
        assert load.tables() == before


@pytest.mark.parametrize("kind", [loads.PostgresToDelta, loads.DeltaToPostgres, loads.OnSql])
def test_a_connection_lost_at_any_point(new_trial, kind):
    def ever_later(trial):
        with Relay(trial.load.db.port) as relay:
            load = replace(trial.load, url=replace(trial.load.db, port=relay.port).url)
            with trial.new_worker(load) as worker:
                for failures in range(1000):
                    pieces = failures * 23 + trial.random.randrange(23)
                    relay.cut_after(pieces, lasting=trial.random.random() < 0.5)
                    if not (outcome := worker.run(trial.step)).errors:
                        return failures
                    assert outcome.codes <= {UNREACHABLE, OUTCOME_UNKNOWN}, outcome.errors
                    assert load.db.password not in str(outcome.errors)
                    trial.check()
        pytest.fail("The run never got through")

    assert all(list(new_trial(kind).go(ever_later, TWO_STEPS)))


@pytest.mark.parametrize("lasting", [False, True])
def test_a_commit_whose_reply_is_lost_is_not_repeated(new_trial, lasting):
    def lose_the_reply(trial):
        if not trial.step:
            return None
        with Relay(trial.load.db.port) as relay:
            load = replace(trial.load, url=replace(trial.load.db, port=relay.port).url)
            relay.cut_after_request(b"COMMIT\0", lasting)
            with trial.new_worker(load) as worker:
                outcome = worker.run(trial.step)
        assert relay.has_cut
        return outcome.codes

    _, codes = new_trial(loads.DeltaToPostgres).go(lose_the_reply, TWO_STEPS)
    assert codes == ({OUTCOME_UNKNOWN, UNREACHABLE} if lasting else set())
