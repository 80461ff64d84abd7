"""Finding and running Java and Maven. Only the standard library is used, because the package's build needs this too."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from nrl_graphdb.core.errors import NrlError

BUILDING = "Building the Neo4j plugin"


@dataclass(frozen=True)
class Java:
    program: str
    version: int
    memory: int
    """Bytes that the machine has, or its container allows."""


def find_java(at_least: int, purpose: str, *, compiler: bool = False) -> Java:
    """The Java of JAVA_HOME, else the one on the PATH."""
    home = os.environ.get("JAVA_HOME")
    needs = f"{purpose} needs {'a JDK' if compiler else 'Java'} of version {at_least} or later"
    package = f"openjdk-{at_least}-jdk-headless"
    advice = _to_install(package, f"--cask temurin@{at_least}", "a later one or Eclipse Temurin")
    advice += " Then set JAVA_HOME to its folder, or unset it." if home else ""
    folder = str(Path(home, "bin").absolute()) if home else None
    for name in ("javac", "java") if compiler else ("java",):
        program = shutil.which(name, path=folder)
        if program is None:
            where = f"in JAVA_HOME ({folder})" if home else "on the PATH"
            raise NrlError(f"{needs}, and there is no '{name}' {where}. {advice}")
    assert program is not None
    # The JVM knows about container limits on every system, and by default gives the heap a quarter.
    answer = run([program, "-XX:MaxRAMPercentage=25", "-XX:+PrintFlagsFinal", "-version"]).stdout
    named, heap = re.search(r'version "(?:1\.)?(\d+)', answer), re.search(r"\bMaxHeapSize\s+:?= (\d+)", answer)
    if not named or not heap:
        raise NrlError(f"{needs}, and {program} does not run: {answer.strip()[-300:]}\n{advice}")
    if int(named[1]) < at_least:
        other = "" if home else " If it is installed already, set JAVA_HOME to its folder."
        raise NrlError(f"{needs}, but {program} is version {named[1]}. {advice}{other}")
    return Java(program, int(named[1]), 4 * int(heap[1]))


def find_maven(purpose: str) -> str:
    program = shutil.which("mvn")
    if program is None:
        advice = _to_install("maven", "maven", "Apache Maven")
        raise NrlError(f"{purpose} needs Maven, and there is no 'mvn' on the PATH. {advice}")
    return program


def check_for_building() -> None:
    """End the process, naming all that is missing, unless the plugin can be built."""
    faults = []
    for find in (lambda: find_java(17, BUILDING, compiler=True), lambda: find_maven(BUILDING)):
        try:
            find()
        except NrlError as error:
            faults.append(str(error))
    if faults:
        sys.exit("\n".join(faults))


def maven(purpose: str, pom: Path, *arguments: str) -> None:
    """Run Maven as the user has set it up, mirrors and proxies included."""
    done = run([find_maven(purpose), "--quiet", "--batch-mode", "--file", str(pom), *arguments])
    if done.returncode:
        lines = re.sub(r"\x1b\[[0-9;]*m", "", done.stdout).partition("[ERROR] \n[ERROR] To see")[0].splitlines()
        raise NrlError(f"{purpose} failed. Maven said:\n" + "\n".join(line[:600] for line in lines[:20]))


def run(
    command: list[str], cwd: Path | None = None, env: dict[str, str] | None = None
) -> "subprocess.CompletedProcess[str]":
    """Run to the end, with both outputs in `stdout`."""
    return subprocess.run(
        command, cwd=cwd, env=env, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, text=True, errors="replace", check=False
    )


def _to_install(debian: str, homebrew: str, elsewhere: str) -> str:
    command = f"brew install {homebrew}" if sys.platform == "darwin" else f"sudo apt install {debian}"
    return f"Install it with '{command}' or, if your system has no such package, get {elsewhere}."
