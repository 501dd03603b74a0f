import pytest


@pytest.fixture
def db(postgres):
    return postgres.new_database()


@pytest.fixture
def lake(tmp_path):
    return str(tmp_path / "lake")


@pytest.fixture
def writer(db):
    """Opens connections whose transactions the test ends."""
    import psycopg

    opened = []
    yield lambda: opened.append(psycopg.connect(db.url)) or opened[-1]
    for connection in opened:
        connection.close()
