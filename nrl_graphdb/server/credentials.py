"""The password of a local server. It is never in a command line, and the well-known first one is never valid."""

import os
import secrets
import tempfile
from pathlib import Path

from nrl_graphdb.core.errors import NrlError
from nrl_graphdb.server import storage, tools

USER = "neo4j"


def check(password: str) -> None:
    if len(password) < 8:
        raise NrlError(f"NEO4J_PASSWORD must have at least 8 characters, but it has {len(password)}.")


def read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8").removesuffix("\n")
    except FileNotFoundError:
        raise NrlError(f"{file} is missing. Run 'nrl server start' with the password in NEO4J_PASSWORD.") from None


def create(file: Path, home: Path, java: list[str]) -> None:
    """Generate the password of a server that has no store yet. `java` is the program with its classpath."""
    password = secrets.token_hex(16)
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        arguments = Path(scratch, "arguments")
        arguments.write_text(f"org.neo4j.cli.AdminTool dbms set-initial-password {password}", encoding="ascii")
        folders = {"NEO4J_HOME": str(home), "NEO4J_CONF": str(home / "conf")}
        done = tools.run([*java, "-XX:TieredStopAtLevel=1", f"@{arguments}"], home, os.environ | folders)
    if done.returncode:
        raise NrlError(f"Neo4j did not start:\n{done.stdout.replace(password, '...').strip()[:1500]}")
    storage.replace(file, f"{password}\n".encode())


def settle(file: Path, uri: str, wanted: str | None) -> None:
    """Log in, change the password if another is wanted, and leave the valid one in the file."""
    import neo4j

    stored = read(file) if file.exists() or wanted is None else wanted
    wanted = wanted or stored
    # The wanted one is valid already if the user changed it in Neo4j Browser.
    for current in dict.fromkeys([stored, wanted]):
        try:
            with neo4j.GraphDatabase.driver(uri, auth=(USER, current), telemetry_disabled=True) as driver:
                driver.verify_connectivity()
                if current != wanted:
                    change = "ALTER CURRENT USER SET PASSWORD FROM $old TO $new"
                    driver.execute_query(change, old=current, new=wanted, database_="system")
                storage.replace(file, f"{wanted}\n".encode())
                with driver.session(auth=(USER, wanted)) as session:
                    session.run("RETURN 1").consume()
            return
        except neo4j.exceptions.AuthError:
            continue
        except (neo4j.exceptions.Neo4jError, neo4j.exceptions.DriverError) as error:
            raise NrlError(f"Neo4j does not answer: {error}\nSee {file.parent / 'logs' / 'debug.log'}.") from None
    raise NrlError(
        f"Neo4j refuses the password in {file}. If you changed it, start again with the new one in NEO4J_PASSWORD."
    )
