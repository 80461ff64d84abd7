"""Embedding with no database and no Java."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from nrl_graphdb.adapter.selection import Content
from nrl_graphdb.api.convert import as_graph
from nrl_graphdb.api.settings import as_config
from nrl_graphdb.core.embedding import Embedding
from nrl_graphdb.core.training import train
from nrl_graphdb.operations.comparison import compare
from nrl_graphdb.operations.context import Host
from nrl_graphdb.operations.evaluate import measure
from nrl_graphdb.operations.request import parse


def embed(graph: Any, algorithm: str = "auto", **settings: Any) -> Embedding:
    """Learn a vector for each node of a NetworkX graph, a SciPy or NumPy adjacency matrix, or a pandas edge list.

    Settings are those of `nrl.embed` in Cypher, in snake_case. A matrix's values are its weights; for the others, name
    the attribute or column with `relationship_weight_property`.
    """
    request = parse(algorithm, as_config(settings), Content)
    host = Host()
    run = host.run(request.settings)
    admitted = request.admit(as_graph(graph, request.content, run.notes), host.available_bytes())
    return train(request.algorithm, admitted, run)


def evaluate(graph: Any, task: str, algorithms: Any = "auto", **settings: Any) -> pd.DataFrame:
    """Compare algorithms on held-out classes or links of a graph that `embed` takes, beside simple baselines.

    `algorithms` is a name, or a list of names or of dicts with `algorithm` and its settings. The result's
    `attrs["notes"]` lists anything unusual.
    """
    listed = algorithms if isinstance(algorithms, list | tuple) else [algorithms]
    entries = [as_config(entry) if isinstance(entry, Mapping) else entry for entry in listed]
    comparison = compare(task, entries, as_config(settings), Content)
    host, content = Host(), comparison.content
    if any(candidate.orientation != "UNDIRECTED" for candidate in comparison.plan.candidates):
        content = replace(content, orientation="NATURAL")  # so that an undirected graph's edges lead both ways
    run = host.run(comparison.settings)
    converted = as_graph(graph, content, run.notes)
    comparison.admit(converted, host.available_bytes())
    frame = pd.DataFrame(measure(comparison.plan, converted, None, run)).astype({"deviation": float})
    frame.attrs["notes"] = run.notes
    return frame
