"""Write a stored model's vectors to a file."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nrl_graphdb.core.embedding import Embedding
from nrl_graphdb.core.run import Progress, quiet
from nrl_graphdb.files import vectors


def export(
    read: Callable[[], Embedding],
    file: str | os.PathLike[str],
    key_property: str | None,
    format: str | None = None,
    skip_missing: bool = False,
    progress: Progress = quiet,
) -> dict[str, Any]:
    """`read` gives the vectors by their keys. It is called only once the file's name and folder have passed."""
    path = Path(file)
    chosen = vectors.format_of(path, format)
    progress("reading", 0)
    embedding, key = read(), key_property or "elementId"
    count, notes = vectors.write(embedding, path, chosen, key, skip_missing=skip_missing, progress=progress)
    return {
        "file": str(path),
        "format": chosen,
        "key": key,
        "nodeCount": count,
        "embeddingDimension": embedding.vectors.shape[1],
        "notes": notes,
    }
