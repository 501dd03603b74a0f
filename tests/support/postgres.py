"""A throwaway PostgreSQL server on a loopback port, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tests.support.requirements import require

HOST = "127.0.0.1"


def binaries():
    """The folder of the newest installed server, or None."""
    found = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(found, key=lambda path: float(path.parts[-3]), default=shutil.which("initdb"))
    return newest and Path(newest).parent


@dataclass(frozen=True)
class Postgres:
    port: int
    database: str = "postgres"
    user: str = "tester"
    password: str = "hunter2-s3cret"

    @property
    def url(self):
        """For libpq, ADBC and SQLAlchemy alike."""
        return f"postgresql://{self.user}:{self.password}@{HOST}:{self.port}/{self.database}"

    @property
    def jdbc_url(self):
        return f"jdbc:postgresql://{HOST}:{self.port}/{self.database}"

    def sql(self, statements):
        """Run and commit, without any Python driver. Returns the rows as tuples of text."""
        command = [binaries() / "psql", "-XAtq", "-F", "\x1f", "-v", "ON_ERROR_STOP=1", self.url]
        lines = _run(command, input=statements).splitlines()
        return [tuple(line.split("\x1f")) for line in lines]

    def new_database(self):
        name = f"d_{uuid.uuid4().hex[:12]}"
        self.sql(f"CREATE DATABASE {name}")
        return replace(self, database=name)


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


@contextmanager
def postgres_server(durable=False, replica_of=None):
    """`durable` keeps fsync on, as a benchmark should. `replica_of` is SQL to run before the
    server becomes a read-only standby."""
    require(binaries(), "This needs a PostgreSQL server (Debian: postgresql)")
    server = Postgres(free_port())
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        data, secret = Path(folder, "data"), Path(folder, "password")
        secret.write_text(server.password)
        owner = {"cwd": folder}
        if os.geteuid() == 0:  # The server refuses to run as root.
            owner["user"] = "nobody"
            shutil.chown(folder, "nobody")
            shutil.chown(secret, "nobody")
        identity = ["-U", server.user, "--pwfile", secret, "-A", "scram-sha-256"]
        _run([binaries() / "initdb", "-D", data, *identity, "-NE", "UTF8", "--no-locale"], **owner)
        settings = f"-h {HOST} -p {server.port} -k '' -c timezone=UTC -c fsync={durable}"
        control = [binaries() / "pg_ctl", "-D", data, "-w"]
        _run([*control, "-l", Path(folder, "log"), "-o", settings, "start"], **owner)
        try:
            if replica_of:
                server.sql(replica_of)
                (data / "standby.signal").touch()
                _run([*control, "-l", Path(folder, "log"), "restart"], **owner)
            yield server
        finally:
            _run([*control, "-m", "immediate", "stop"], **owner)


def _run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{command[0].name} failed: {done.stderr}")
    return done.stdout
