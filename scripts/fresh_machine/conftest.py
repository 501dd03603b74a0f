"""Install the product as a user would, into empty environments outside the checkout.

These checks download packages and start clusters, so `make test` leaves them to `make fresh`.
"""

import sys

import pytest

from scripts.fresh_machine.machine import ROOT, Machine, run


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built from the source archive, so that a file missing from either one shows."""
    from uv import find_uv_bin

    folder = tmp_path_factory.mktemp("dist")
    run(find_uv_bin(), "build", "--system-certs", "--python", sys.executable, "-o", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path) as machine:
        yield machine
