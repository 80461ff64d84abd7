"""Read a graph file in the format that its name gives."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from nrl_graphdb.files import delimited, graphs
from nrl_graphdb.files.sheets import table_of
from nrl_graphdb.files.tables import Origin, ReadOptions, Sheet, Table

_COMPRESSED: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}
_WHOLE_GRAPHS = {".graphml": graphs.read_graphml, ".xml": graphs.read_graphml, ".gexf": graphs.read_gexf}
_WHOLE_GRAPHS[".mtx"] = graphs.read_matrix
# Some of these would pass for an edge list.
_UNSUPPORTED = {
    ".xlsx",
    ".xls",
    ".ods",
    ".zip",
    ".tar",
    ".json",
    ".jsonl",
    ".nt",
    ".nq",
    ".ttl",
    ".rdf",
    ".net",
    ".dot",
}
_UNSUPPORTED |= {".adjlist", ".gdf", ".sif", ".npz", ".mat"}


def read(path: Path, wanted: str | None, options: ReadOptions, notes: list[str]) -> list[Table]:
    """The tables in a file. `wanted` is headers.NODES, headers.RELATIONSHIPS, or None for whatever it holds."""
    origin = Origin(str(path), notes)
    name = Path(path.name.lower())
    decompress = _COMPRESSED.get(name.suffix)
    suffix = Path(name.stem).suffix if decompress else name.suffix
    if suffix in _UNSUPPORTED:
        raise origin.error(
            f"{suffix} files are not read. Save it as CSV, Parquet, GraphML, GEXF, GML or Matrix Market."
        )
    try:
        data = decompress(path.read_bytes()) if decompress else path.read_bytes()
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise origin.error(f"it cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    if data.startswith(b"%%MatrixMarket"):
        suffix = ".mtx"
    if suffix in _WHOLE_GRAPHS:
        return _WHOLE_GRAPHS[suffix](data, origin)
    if suffix in (".parquet", ".pq"):
        return [table_of(_parquet(data, origin, options), wanted)]
    text = _decoded(data, origin, options.encoding)
    del data
    if suffix == ".gml":
        return graphs.read_gml(text, origin)
    return [table_of(delimited.read(text, origin, wanted, options), wanted)]


def _decoded(data: bytes, origin: Origin, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except LookupError:
        raise origin.error(f"there is no encoding '{encoding}'.") from None
    except UnicodeDecodeError as error:
        raise origin.error(
            f"it is not {error.encoding.upper()} text. Save it as UTF-8, or name its encoding, as in --encoding cp1252"
            " or --encoding utf-16.",
            data.count(b"\n", 0, error.start),
        ) from None


def _parquet(data: bytes, origin: Origin, options: ReadOptions) -> Sheet:
    try:
        table = pq.ParquetFile(pa.BufferReader(data)).read()
        table.validate(full=True)
    except (pa.ArrowException, OSError) as error:
        raise origin.error(f"it is not valid Parquet: {error}") from None
    # pandas saves its row numbers under this name.
    names = [":IGNORE" if name == "__index_level_0__" else name.strip() for name in table.column_names]
    columns = [column.combine_chunks() for column in table.columns]
    return Sheet(replace(origin, unit="row"), [options.rename.get(name, name) for name in names], columns, typed=True)
