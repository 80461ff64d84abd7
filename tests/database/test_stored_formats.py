"""What a released version stored must open, whole, in every later one. Add a file for each format; never change one."""

import base64
import json
from pathlib import Path

import pytest

from tests.database.helpers import QUICK, leftovers, run, stored

FILES = sorted(Path(__file__).with_name("stored").glob("*.json"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_stored_database_answers_as_it_did(db, file):
    saved = json.loads(file.read_text())
    for node in saved["nodes"]:
        if "data" in node["properties"]:
            node["properties"]["data"] = base64.b64decode(node["properties"]["data"])
    run(db.driver, "UNWIND $nodes AS node CREATE (n:$(node.labels)) SET n = node.properties", nodes=saved["nodes"])
    run(
        db.driver,
        "UNWIND $links AS link MATCH (a {id: link[0]}), (b {id: link[2]}) CREATE (a)-[:$(link[1])]->(b)",
        links=saved["links"],
    )

    assert db.models()["model"].tolist() == sorted({answer["model"] for answer in saved["answers"]})
    for answer in saved["answers"]:  # also for nodes made after training, which need the learned state
        found = db.top_k(answer["source"], 3, key_property="id", model=answer["model"])
        assert found["node"].tolist() == answer["nodes"]
        assert found["score"].tolist() == pytest.approx(answer["scores"], abs=1e-4)
    for model in db.models()["model"]:
        db.embed("deepwalk", write_property=model, **QUICK)
        db.drop(model)
        assert stored(db.driver, model) == {}
    assert leftovers(db.driver) == 0
