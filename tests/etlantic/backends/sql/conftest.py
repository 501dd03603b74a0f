from tests.support.databases import engine, url  # noqa: F401 - fixtures
