"""nrl server start|stop|status."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from nrl_graphdb.server.local import LocalServer

app = typer.Typer(help="Run a local Neo4j Community with the plugin and Neo4j Browser.", no_args_is_help=True)

Home = Annotated[Path | None, typer.Option(help="The server's folder. By default NRL_HOME, or your data folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def start(
    home: Home = None,
    bolt_port: Annotated[int | None, typer.Option(help="The port for drivers. At first 7687.")] = None,
    http_port: Annotated[int | None, typer.Option(help="The port for Neo4j Browser. At first 7474.")] = None,
    heap: Annotated[str | None, typer.Option(help="Such as 4g. At first a quarter of the memory.")] = None,
    neo4j_version: Annotated[str | None, typer.Option(help="5.26 (at first), 2026.08 or a full version.")] = None,
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Move the data to a newer release, for good.")] = False,
    as_json: AsJson = False,
) -> None:
    """Start the server and wait until it answers. Options, and NEO4J_PASSWORD, are kept for later starts."""
    from rich.console import Console

    server, password = _server(home), os.environ.get("NEO4J_PASSWORD") or None
    with Console(stderr=True).status("Starting Neo4j. The first start also fetches it and compiles the kernels."):
        server.start(bolt_port, http_port, heap, neo4j_version, password=password, upgrade=upgrade)
    _show(server, as_json)


@app.command()
def stop(home: Home = None, as_json: AsJson = False) -> None:
    """Stop the server. Its data stays."""
    server = _server(home)
    if server.stop() and not as_json:
        print(f"Stopped the server in {server.home}.")
    else:
        _show(server, as_json)


@app.command()
def status(home: Home = None, as_json: AsJson = False) -> None:
    """Say whether the server is running, and where. The exit status is 3 if it is not."""
    if not _show(_server(home), as_json):
        raise typer.Exit(3)


def _server(home: Path | None) -> "LocalServer":
    from nrl_graphdb.server.local import LocalServer

    return LocalServer(home)


def _show(server: "LocalServer", as_json: bool) -> bool:
    from nrl_graphdb.core.params import camel

    found = server.status()
    if as_json:
        print(json.dumps({camel(name): value for name, value in asdict(found).items()}))
    elif found.running:
        print(f"Neo4j {found.neo4j_version} is running in {found.home}, as process {found.pid}.")
        print(f"  Drivers:   {found.uri}")
        print(f"  Browser:   {found.browser}")
        print(f"  User:      {found.user}")
        print(f"  Password:  in {found.password_file}")
        print(f"  To stop:   {server.command('stop')}")
    else:
        print(f"The server in {found.home} is {'starting or stopping' if found.pid else 'not running'}.")
    return found.running
