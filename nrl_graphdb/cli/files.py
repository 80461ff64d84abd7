"""nrl load and nrl export."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nrl_graphdb.cli.connection import connected
from nrl_graphdb.core.errors import NrlError

if TYPE_CHECKING:
    import pandas as pd

    from nrl_graphdb.api.database import Database


@connected
def load(
    db: "Database",
    files: Annotated[list[Path] | None, typer.Argument(help="Whole graphs, edge lists or tables.")] = None,
    nodes: Annotated[list[Path] | None, typer.Option(help="A table with a column id; may repeat.")] = None,
    relationships: Annotated[
        list[Path] | None, typer.Option(help="A table with columns source and target; may repeat.")
    ] = None,
    label: Annotated[str | None, typer.Option(help="For nodes that the file gives none. By default Node.")] = None,
    relationship_type: Annotated[
        str | None, typer.Option("--type", help="For relationships that the file gives none. By default LINK.")
    ] = None,
    columns: Annotated[
        str | None, typer.Option(help="The header of a file that has none, such as source,target,time.")
    ] = None,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Read a heading as another; may repeat.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Of text files. By default UTF-8.")] = None,
) -> "pd.DataFrame":
    """Add a graph from CSV, TSV, Parquet, GraphML, GEXF, GML or Matrix Market files. Loading again adds nothing."""
    renamed = {}
    for pair in rename or ():
        old, equals, new = pair.rpartition("=")
        if not (equals and new):
            raise NrlError(f"--rename takes OLD=NEW, such as user=source, but it is '{pair}'.")
        renamed[old] = new
    return db.load(
        files or (),
        nodes=nodes or (),
        relationships=relationships or (),
        label=label,
        relationship_type=relationship_type,
        columns=[name.strip() for name in columns.split(",")] if columns else (),
        rename=renamed,
        encoding=encoding,
    )


@connected
def export(
    db: "Database",
    file: Annotated[Path, typer.Argument(help="Ending in .parquet, .csv, .npz, .npy or .txt (word2vec).")],
    model: Annotated[str | None, typer.Option(help="By default nrlEmbedding.")] = None,
    key: Annotated[str | None, typer.Option(help="The property that names each node. By default element ids.")] = None,
    format_name: Annotated[
        str | None, typer.Option("--format", help="parquet, csv, npz, npy or word2vec, whatever the file's name.")
    ] = None,
    skip_missing: Annotated[bool, typer.Option("--skip-missing", help="Leave out nodes that lack the key.")] = False,
) -> "pd.DataFrame":
    """Write a model's vectors to a file."""
    return db.export(file, model=model, key_property=key, format=format_name, skip_missing=skip_missing)
