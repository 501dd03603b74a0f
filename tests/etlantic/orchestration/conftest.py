import pytest

from tests.support.projects import Project


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path / "project").entered() as entered:
        yield entered


@pytest.fixture
def heard(project):
    """Name it before any fixture that loads the project."""
    with project.announcing() as names:
        yield names
