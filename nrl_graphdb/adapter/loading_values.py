"""A table's properties as the driver's values, in batches that a small heap can hold."""

import datetime
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import neo4j.time
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from neo4j.exceptions import ClientError

from nrl_graphdb.adapter.bolt import sendable
from nrl_graphdb.core.arrays import Array
from nrl_graphdb.core.errors import shown, size
from nrl_graphdb.files.tables import Column, Features, Literals, Origin, Property, coded

Batches: TypeAlias = Iterator[tuple[Array, dict[str, Any]]]  # rows, and the parameters that hold them
Parse: TypeAlias = Callable[[str, list[Any]], list[Any]]

BATCH_BYTES = 8_000_000  # of heap, by `Columns.costs`; larger batches commit more slowly
AT_ONCE_BYTES = 64_000_000
MAX_NAME = 1000
MAX_ROW_BYTES = 16_000_000  # far larger values can leave a database unable to recover

_ROW_COST, _CELL_COST, _BYTE_COST = 1500, 200, 5


def check_name(name: str, what: str, origin: Origin, row: int | None = None) -> None:
    if not name or "\0" in name or len(name) > MAX_NAME:
        raise origin.error(f"a {what} must have 1 to {MAX_NAME:,} characters and no zero byte: {shown(name)}.", row)
    if what == "label" and name.startswith("_Nrl"):
        raise origin.error(f"the label {shown(name)} is kept for nrl's own nodes.", row)


class Columns:
    """Making one checks that Neo4j can store every value."""

    def __init__(self, properties: Mapping[str, Property], count: int, origin: Origin, parse: Parse) -> None:
        self.names = list(properties)
        self._columns = []
        sizes = np.zeros(count, dtype=np.int64)
        for name, column in properties.items():
            check_name(name, "property name", origin)
            sizes += _sizes(column)
            self._columns.append(_parsed(column, name, origin, parse) if isinstance(column, Literals) else column)
        if sizes.max(initial=0) > MAX_ROW_BYTES:
            problem = f"the values take {size(sizes.max())}, and the limit for one row is {size(MAX_ROW_BYTES)}."
            raise origin.error(problem, int(sizes.argmax()))
        self.costs = _ROW_COST + _CELL_COST * len(self.names) + _BYTE_COST * sizes

    def batches(self, rows: Array, **arrays: Array) -> Batches:
        """The columns as c0, c1..., with `count` and these rows of `arrays`."""
        for part in filter(len, np.split(rows, np.flatnonzero(np.diff(self.costs[rows].cumsum() // BATCH_BYTES)) + 1)):
            parameters: dict[str, Any] = {f"c{i}": _listed(column, part) for i, column in enumerate(self._columns)}
            parameters |= {name: array[part].tolist() for name, array in arrays.items()}
            yield part, parameters | {"count": len(part)}

    def comparable(self, rows: Array) -> list[Iterator[Any]]:
        return [map(comparable, _listed(column, rows)) for column in self._columns]


def comparable(value: Any) -> Any:
    """A hashable form in which a value that was sent equals the one that comes back."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        return value if value == value else "NaN"
    if isinstance(value, list):
        return tuple(map(comparable, value))
    if isinstance(value, datetime.timedelta):
        value = neo4j.time.Duration(
            days=value.days,
            seconds=value.seconds,
            microseconds=value.microseconds,
            nanoseconds=getattr(value, "nanoseconds", 0),
        )
    if isinstance(value, neo4j.time.Duration):
        return value.months, (value.days * 86400 + value.seconds) * 10**9 + value.nanoseconds
    if isinstance(value, neo4j.time.DateTime | datetime.datetime):
        # A pandas Timestamp counts only the nanoseconds beyond its microseconds.
        part = 1000 * getattr(value, "microsecond", 0) + getattr(value, "nanosecond", 0)
        return str(value.date()), value.hour, value.minute, value.second, part, value.utcoffset()
    if isinstance(value, neo4j.time.Time | neo4j.time.Date):
        return value.to_native()
    return bytes(value) if isinstance(value, bytearray) else value


def _listed(column: Any, rows: Array) -> list[Any]:
    if isinstance(column, Features):
        part = column.matrix[rows]
        return [row.tolist() if some else None for row, some in zip(part.toarray(), np.diff(part.indptr), strict=True)]
    if isinstance(column, np.ndarray):
        return column[rows].tolist()
    cells = column.take(rows).to_pylist()
    return sendable(cells) if getattr(getattr(column.type, "value_type", column.type), "tz", None) else cells


def _sizes(column: Property) -> Any:
    """About how many bytes each cell takes."""
    if isinstance(column, Features):
        return 8 * column.matrix.shape[1] * (np.diff(column.matrix.indptr) > 0)
    if isinstance(column, Literals):
        return _sizes(column.text)
    if pa.types.is_large_list(column.type):
        ends = pc.list_value_length(column).fill_null(0).to_numpy().cumsum()
        totals = np.cumulative_sum(8 + _sizes(column.flatten()), include_initial=True)
        return np.diff(totals[ends], prepend=0)
    if pa.types.is_primitive(column.type):
        return np.zeros(len(column), dtype=np.int64)
    return pc.binary_length(column).fill_null(0).to_numpy()


def _parsed(column: Literals, name: str, origin: Origin, parse: Parse) -> Array:
    listed = pa.types.is_large_list(column.text.type)
    text: Column = column.text.flatten() if listed else column.text
    texts = coded(text.drop_null())[1]
    arguments = list(map(_point, texts)) if column.kind == "point" else texts
    cells = column.text.to_pylist()
    try:
        values = dict(zip(texts, parse(column.kind, arguments), strict=True))
    except ClientError:
        low, high = 0, len(texts)
        while high - low > 1:  # the server does not say which
            try:
                parse(column.kind, arguments[low : (low + high) // 2])
                low = (low + high) // 2
            except ClientError:
                high = (low + high) // 2
        row = next(row for row, cell in enumerate(cells) if cell and texts[low] in (cell if listed else [cell]))
        form = "such as {x: 1, y: 2}" if column.kind == "point" else "in ISO 8601"
        raise origin.error(f"'{name}' must be a {column.kind} {form}, but it is {shown(texts[low])}.", row) from None
    result = np.fromiter((c and ([values[item] for item in c] if listed else values[c]) for c in cells), dtype=object)
    for row, points in enumerate(result if listed and column.kind == "point" else ()):
        if len({point.srid for point in points or ()}) > 1:
            raise origin.error(f"the points in '{name}' differ in their coordinate system.", row)
    return result


def _point(text: str) -> Any:
    """The map that point() takes. Text that spells none stays text, which point() refuses."""
    entries = [re.fullmatch(r"""\s*['"]?(\w+)['"]?\s*:\s*(.+?)\s*""", part) for part in text.strip("{} ").split(",")]
    try:
        pairs = [(entry[1].lower(), entry[2].strip("'\"")) for entry in entries]  # type: ignore[index]
        return {name: {"crs": str, "srid": int}.get(name, float)(value) for name, value in pairs}
    except (TypeError, ValueError):
        return text
