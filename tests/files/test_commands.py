import json

import numpy as np
import pytest
from typer.testing import CliRunner

from nrl_graphdb.cli.app import app
from nrl_graphdb.core.errors import NrlError


def test_from_files_to_vectors(server, driver, save, tmp_path):
    def nrl(*arguments):
        words = [*map(str, arguments), "--home", str(server.home), "--local", "--json"]
        return json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)[0]

    nodes = save("user\n01\n02\n", "a.csv"), save("id\n03\nalone\n", "b.csv")
    links = save("01 02 5\n02 03 6\n", "links.txt")
    options = "--label", "User", "--type", "MET", "--rename", "user=id", "--columns", "source,target,time"
    summary = nrl("load", "--nodes", nodes[0], "--nodes", nodes[1], "--relationships", links, *options)
    assert [summary[name] for name in ("nodesCreated", "labels", "types", "relationshipProperties")] == [
        4,
        ["User"],
        ["MET"],
        ["time"],
    ]
    nrl("embed", "deepwalk", "--set", "writeProperty=v", "--set", "embeddingDimension=4")
    assert nrl("export", tmp_path / "v.npz", "--model", "v", "--key", "id")["nodeCount"] == 3
    stored = dict(map(tuple, driver.execute_query("MATCH (n:User) WHERE n.v IS NOT NULL RETURN n.id, n.v").records))
    with np.load(tmp_path / "v.npz") as arrays:
        assert dict(zip(arrays["keys"].tolist(), arrays["vectors"].tolist(), strict=True)) == stored
    with pytest.raises(NrlError, match="No such file"):
        nrl("load", tmp_path / "absent.csv")
