"""Putting the plugin into a Neo4j's plugins folder, and compiling the kernels that it will call."""

import subprocess
import sys
from pathlib import Path
from typing import IO

from nrl_graphdb.core.errors import NrlError
from nrl_graphdb.core.folders import cache_directory
from nrl_graphdb.server import storage

JAR = Path(__file__).with_name("nrl-procedures.jar")
SETTINGS = "nrl.properties"


def install(plugins: Path) -> None:
    """Copy the jar and point it at this Python. The operator's other settings stay."""
    if not JAR.is_file():
        raise NrlError(f"The plugin, {JAR}, is missing. Install the package again, or run 'make setup' in a checkout.")
    ours = {"python": sys.executable, "cacheDirectory": str(cache_directory())}
    settings = plugins / SETTINGS
    earlier = settings.read_text(encoding="utf-8-sig").splitlines() if settings.exists() else []
    lines = [f"{key}={_escaped(value)}" for key, value in ours.items()]
    lines += [line for line in earlier if storage.key_of(line) not in ours]
    storage.replace(plugins / JAR.name, JAR.read_bytes(), 0o644)
    storage.replace(settings, "\n".join([*lines, ""]).encode(), 0o644)


def compile_kernels(log: IO[bytes]) -> "subprocess.Popen[bytes]":
    """Start filling the kernel cache, so that no query waits for the compiler."""
    command = [sys.executable, "-P", "-m", "nrl_graphdb.operations.precompile"]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def _escaped(value: str) -> str:
    return value.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")
