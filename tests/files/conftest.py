import pytest

from nrl_graphdb.files import reading
from nrl_graphdb.files.tables import Features, Nodes, ReadOptions


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read(save, notes):
    """The rows of a file's tables as dicts, in which the keys that start with ':' are not properties."""

    def rows(content, name="table.csv", wanted=None, **options):
        found = []
        for table in reading.read(save(content, name), wanted, ReadOptions(**options), notes):
            if isinstance(table, Nodes):
                columns = {":id": table.ids, ":labels": table.labels}
            else:
                columns = {":from": table.sources, ":to": table.targets, ":type": table.types}
            lists = {
                name: column.matrix.toarray().tolist() if isinstance(column, Features) else column.to_pylist()
                for name, column in (columns | table.properties).items()
                if column is not None
            }
            for row in zip(*lists.values(), strict=True):
                found.append({name: value for name, value in zip(lists, row, strict=True) if value is not None})
        return found

    return rows
