"""Writing the server's small files."""

import tempfile
from pathlib import Path


def replace(path: Path, content: bytes, mode: int = 0o600) -> None:
    """Readers see the old file or the new, and a process that has the old one open keeps it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".nrl-", dir=path.parent) as scratch:
        new = Path(scratch, path.name)
        new.write_bytes(content)
        new.chmod(mode)
        new.replace(path)


def key_of(line: str) -> str:
    """The key of a line in a Java properties file. Comments and blank lines give an empty one."""
    words = line.replace("=", " ").replace(":", " ").split()
    return words[0] if words and words[0][0] not in "#!" else ""
