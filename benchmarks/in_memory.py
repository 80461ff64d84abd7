"""Jobs that need no database. Each runs in a process of its own, and each peer in an environment of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse

from benchmarks import datasets
from benchmarks.measuring import THREADS, PeakMemory
from nrl_graphdb.core.arrays import Array
from nrl_graphdb.core.folders import cache_directory

_NEEDS = {
    "gensim": ["gensim==4.4.0"],
    "pecanpy": ["pecanpy==2.0.9", "numpy<2"],
    "pycleora": ["pycleora==3.2.1"],
}
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS")


@dataclass(frozen=True)
class Outcome:
    seconds: float
    peak_bytes: int
    vectors: Array


def run(system: str, method: str, name: str) -> Outcome:
    """Embed a graph with a system of `contenders.py`. All get the same undirected, unweighted adjacency matrix."""
    graph = datasets.structure(name)
    shape = (len(graph.node_ids),) * 2
    links = scipy.sparse.csr_array((np.ones(len(graph.sources)), (graph.sources, graph.targets)), shape=shape)
    with tempfile.TemporaryDirectory() as folder:
        scipy.sparse.save_npz(Path(folder, "graph.npz"), (links + links.T > 0).astype(np.float32), compressed=False)
        command = [_python(system), "-m", "benchmarks.contenders", system, method, folder]
        environment = os.environ | dict.fromkeys(_THREAD_LIMITS, str(THREADS))
        with (
            subprocess.Popen(command, cwd=Path(__file__).parents[1], env=environment) as process,
            PeakMemory(process.pid) as memory,
        ):
            if process.wait():
                raise RuntimeError(f"{system} failed on {name}")
        with np.load(Path(folder, "result.npz")) as result:
            return Outcome(float(result["seconds"]), memory.total, result["vectors"])


def _python(system: str) -> str:
    if system == "nrl":
        return sys.executable
    needs = [*_NEEDS[system], "numpy", "psutil", "scipy"]
    folder = cache_directory() / "peers" / _NEEDS[system][0].replace("==", "-")
    python, ready = folder / "bin" / "python", folder / "ready"
    if not (ready.exists() and python.exists()):
        shutil.rmtree(folder, ignore_errors=True)
        venv.create(folder, symlinks=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *needs], check=True)
        ready.touch()
    return str(python)
