import csv

import numpy as np
import pyarrow.parquet as pq
import pytest

from nrl_graphdb.core.embedding import Embedding
from nrl_graphdb.core.errors import CancelledError, NrlError
from nrl_graphdb.operations.export import export
from tests.graphs import column


def write(path, keys, vectors=None, **options):
    vectors = np.ones((len(keys), 2), np.float32) if vectors is None else vectors
    return export(lambda: Embedding(column(keys), vectors), path, "id", **options)


def read_back(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pydict().values()
    if path.suffix == ".npz":
        with np.load(path, allow_pickle=False) as arrays:
            return arrays["keys"].tolist(), arrays["vectors"]
    if path.suffix == ".npy":
        records = np.load(path, allow_pickle=False)
        return records["key"].tolist(), records["vector"]
    with path.open(newline="", encoding="utf-8") as file:
        head, *rows = csv.reader(file) if path.suffix == ".csv" else map(str.split, file)
    if path.suffix == ".txt":
        assert head == [str(len(rows)), str(len(rows[0]) - 1)]
    return [row[0] for row in rows], [list(map(float, row[1:])) for row in rows]


@pytest.mark.parametrize("suffix", ["parquet", "csv", "npz", "npy", "txt"])
def test_keys_and_every_bit_of_the_vectors_come_back(tmp_path, suffix):
    bits = np.random.default_rng(0).integers(0, 2**32, (4, 5000), dtype=np.uint32).view(np.float32)
    vectors, keys = np.where(np.isfinite(bits), bits, np.float32(1)), ["007", "NA", 'a,"b"', "盒"]
    assert write(tmp_path / f"v.{suffix}", keys, vectors)["nodeCount"] == 4
    found_keys, found = read_back(tmp_path / f"v.{suffix}")
    assert found_keys == keys
    assert np.array(found, np.float32).tobytes() == vectors.tobytes()


def test_a_spreadsheet_runs_no_key(tmp_path):
    keys = ["=1+1", "+a", "-a", "@a", "\tb", " =c", "'=1+1"]
    summary = write(tmp_path / "v.csv", [*keys, "it's"])
    assert read_back(tmp_path / "v.csv")[0] == [*(f"'{key}" for key in keys), "it's"]
    assert "7 keys" in summary["notes"][0]
    write(tmp_path / "v.csv", [-1])
    assert read_back(tmp_path / "v.csv")[0] == ["-1"]


def test_nodes_with_no_key_are_left_out_on_request(tmp_path):
    assert "missing on 1 of 3" in write(tmp_path / "v.npz", [5, None, 7], skip_missing=True)["notes"][0]
    assert read_back(tmp_path / "v.npz")[0] == [5, 7]


def cancel(phase, done):
    if phase == "writing":
        raise CancelledError


@pytest.mark.parametrize(
    ("keys", "options", "message"),
    [
        (["a", None], {}, "--skip-missing"),
        (["1", 1], {}, "'1' on 2 nodes"),
        ([["a"], ["b"]], {}, "text or a number"),
        (["a", "b c"], {}, "'b c'"),
        (["a"], {"format": "parquett"}, "closest is 'parquet'"),
        (["a"], {"progress": cancel}, "cancelled"),
    ],
)
def test_a_failed_export_leaves_the_folder_as_it_was(tmp_path, keys, options, message):
    (tmp_path / "v.txt").write_text("earlier")
    with pytest.raises(NrlError, match=message):
        write(tmp_path / "v.txt", keys, **options)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("v.txt", "earlier")]


def test_a_path_that_cannot_be_written_is_refused(tmp_path):
    for path, message in (
        (tmp_path, "ordinary"),
        (tmp_path / "no" / "v.csv", "no folder"),
        (tmp_path / "v", "--format"),
    ):
        with pytest.raises(NrlError, match=message):
            write(path, ["a"])
