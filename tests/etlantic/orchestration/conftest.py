import pytest

from tests.support.projects import Project


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path / "project").entered() as entered:
        yield entered
