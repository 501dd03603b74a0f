"""What a test needs from the machine."""

import os

import pytest


def require(present, reason):
    """Skip, saying why. CI installs everything, so there a missing tool is a failure."""
    if present:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason}, and CI=true forbids skipping")
    pytest.skip(reason)
