"""Numba kernels with a cache that is never stale and always has somewhere to live."""

import hashlib
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numba

from nrl_graphdb.core.folders import cache_directory

_PACKAGE = __name__.partition(".")[0]
_CONFIGURING = threading.Lock()


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, cached and without the GIL. A kernel that queries call must not be `parallel`."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(nogil=True, **{"error_model": "numpy", **options})(function)
        # Numba reads the folder when caching is enabled. Other users of Numba in this process keep their own.
        with _CONFIGURING:
            theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_folder(sys.modules[function.__module__]))
            try:
                compiled.enable_caching()
            except RuntimeError:
                pass  # nowhere is writable, so each process compiles for itself
            finally:
                numba.config.CACHE_DIR = theirs
        return compiled

    return compile_lazily


def _folder(module: ModuleType) -> Path:
    """Numba notices edits only in a kernel's own file, so the name covers the files that it calls into as well."""
    digest = hashlib.sha256()
    for source in sorted(_sources(module, set())):
        digest.update(Path(source).read_bytes())
    return cache_directory() / "kernels" / digest.hexdigest()[:16]


def _sources(module: ModuleType, found: set[str]) -> set[str]:
    found.add(str(module.__file__))
    for value in list(vars(module).values()):
        name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        if isinstance(name, str) and name.startswith((f"{_PACKAGE}.blocks.", f"{_PACKAGE}.tasks.")):
            other = sys.modules[name]
            if other.__file__ not in found:
                _sources(other, found)
    return found
