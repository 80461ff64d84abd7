"""Neo4j's releases, and their jars. Maven resolves them once into a cache that all of a user's servers share."""

import re
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from nrl_graphdb.core.errors import NrlError, shown
from nrl_graphdb.core.folders import cache_directory
from nrl_graphdb.server import tools

RELEASES = {"5.26": "5.26.30", "2026.08": "2026.08.1"}
DEFAULT_VERSION = RELEASES["5.26"]
_BROWSER = "org.neo4j.client:neo4j-browser:5.24.0"
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def full_version(name: str) -> str:
    version = RELEASES.get(name, name)
    if not re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", version) or numbers(version) < (5, 26):
        raise NrlError(
            f"The Neo4j version must be {', '.join(RELEASES)} or a full version from 5.26.0 on, "
            f"but it is {shown(name)}."
        )
    return version


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("."))


def java_needed(version: str) -> int:
    return 17 if numbers(version) < (6,) else 21


def neo4j(version: str) -> Path:
    """The folder that holds a whole Community server, with Neo4j Browser."""
    return resolve(f"neo4j-{version}", [f"org.neo4j:neo4j:{version}", _BROWSER])


def main_class(folder: Path, version: str) -> str:
    """Its name changed between releases, so the jar is asked."""
    with zipfile.ZipFile(folder / f"org.neo4j.neo4j-{version}.jar") as jar:
        return jar.read("META-INF/services/org.neo4j.server.startup.EntryPoint").decode().split()[-1]


def resolve(name: str, artifacts: Sequence[str]) -> Path:
    """The cache's folder `name`, holding each group:artifact:version and what it needs. It is whole or absent."""
    folder = cache_directory() / "jars" / name
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if not folder.is_dir():
            pom = Path(scratch, "pom.xml")
            pom.write_text(_pom(artifacts), encoding="utf-8")
            # Artifacts of different groups may share a name.
            tools.maven(f"Fetching {name}", pom, _COPY, "-DincludeScope=runtime", "-Dmdep.prependGroupId=true")
            Path(scratch, "target", "dependency").rename(folder)
    return folder


def _pom(artifacts: Sequence[str]) -> str:
    named = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
    needs = "".join(f"<dependency>{named.format(*artifact.split(':'))}</dependency>" for artifact in artifacts)
    return (
        f"<project><modelVersion>4.0.0</modelVersion>{named.format('nrl', 'jars', 1)}"
        f"<packaging>pom</packaging><dependencies>{needs}</dependencies></project>"
    )
