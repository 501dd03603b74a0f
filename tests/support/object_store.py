"""An S3-compatible server, SeaweedFS, on loopback."""

import os
import shutil
import subprocess
import time
import urllib.request
from contextlib import contextmanager

from tests.support.postgres import HOST, free_port
from tests.support.requirements import require

KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "test-secret"}


@contextmanager
def s3_server(folder):
    """Gives `storage_options` for the bucket `lake`."""
    require(shutil.which("weed"), "This needs SeaweedFS (conda-forge: seaweedfs) on the PATH")
    services = ("master", "volume", "filer", "s3")
    ports = {f"{name}.port{kind}": free_port() for name in services for kind in ("", ".grpc")}
    command = ["weed", "server", "-s3", f"-dir={folder}", f"-ip={HOST}", f"-ip.bind={HOST}"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=20", "-master.telemetry=false"]
    command += ["-s3.port.iceberg=0", *(f"-{name}={port}" for name, port in ports.items())]
    address = f"http://{HOST}:{ports['s3.port']}"
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            command, cwd=folder, env=os.environ | KEYS, stdout=log, stderr=log
        )
    try:
        bucket = f"http://{HOST}:{ports['filer.port']}/buckets/lake/"
        _when_up(urllib.request.Request(bucket, method="POST"), server, folder / "log")
        _when_up(f"{address}/healthz", server, folder / "log")
        yield {
            "AWS_ENDPOINT_URL": address,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            **KEYS,
        }
    finally:
        server.kill()
        server.wait()


def _when_up(request, server, log):
    deadline, last = time.monotonic() + 40, None
    while server.poll() is None and time.monotonic() < deadline:
        try:
            urllib.request.urlopen(request, timeout=20).close()
            return
        except OSError as error:
            last = error
            time.sleep(0.3)
    raise RuntimeError(f"SeaweedFS did not start: {last} {log.read_text()[-2000:]}")
