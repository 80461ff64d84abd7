"""Sorts the values of one property by kind, since each kind has its own encoder and its own columns."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from typing import Any

import numpy as np

from nrl_graphdb.blocks.features.base import Encoder
from nrl_graphdb.blocks.features.scalars import Numbers, Seconds, TimesOfDay
from nrl_graphdb.blocks.features.terms import Terms
from nrl_graphdb.blocks.features.vectors import Lists, Places, Points
from nrl_graphdb.core.arrays import Array
from nrl_graphdb.core.graph import Point

# A kind is one of these names, and for lists and points a space and their length. Models store them.
_ENCODERS: dict[str, Encoder] = {
    "terms": Terms(),
    "number": Numbers(),
    "date": Seconds(),
    "duration": Seconds(),
    "time": TimesOfDay(),
    "list": Lists(),
    "point": Points(),
    "place": Places(),
}
BROKEN = "broken"  # lists of numbers with NaN, infinity or null
_GEOGRAPHIC = (4326, 4979)
_NUMBERS = (int, float, np.integer, np.floating)


@dataclass
class Values:
    """Values of one kind, with their rows in rising order. A list of dates or points repeats its row."""

    rows: list[int] = field(default_factory=list)
    items: list[Any] = field(default_factory=list)


def encoder_of(kind: str) -> Encoder:
    return _ENCODERS[kind.partition(" ")[0]]


def by_kind(column: Array) -> dict[str, Values]:
    """Null, NaN, blank text, empty lists and values of no known kind are left out."""
    found: dict[str, Values] = defaultdict(Values)
    for row, value in enumerate(column):
        if value is not None:
            for kind, item in _parts(value):
                values = found[kind]
                values.rows.append(row)
                values.items.append(item)
    return dict(sorted(found.items()))


def _parts(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, str):
        return [("terms", [value])] if value.strip() else []
    if isinstance(value, bool):
        return [("terms", [str(value).lower()])]
    if isinstance(value, int | float):
        return [("number", value)] if value == value else []
    if isinstance(value, np.ndarray):
        return _numbers(value) if value.ndim == 1 and value.dtype.kind in "iuf" else _parts(value.tolist())
    if isinstance(value, Point):
        kind = "place" if value.srid in _GEOGRAPHIC else f"point {len(value.coordinates)}"
        return [(kind, value)] if len(value.coordinates) >= 2 and all(map(math.isfinite, value.coordinates)) else []
    if isinstance(value, list | tuple):
        return _list(value)
    if isinstance(value, np.generic):
        return _parts(float(value) if isinstance(value, np.floating) else value.item())
    for cls, kind in ((date, "date"), (timedelta, "duration"), (time, "time")):
        if isinstance(value, cls) and value == value:  # pandas' missing date is a date
            return [(kind, value)]
    return []


def _list(items: list[Any] | tuple[Any, ...]) -> list[tuple[str, Any]]:
    classes = set(map(type, items)) - {type(None)}
    if not classes:
        return []
    if classes <= {bool, np.bool_}:
        return [("terms", [f"{place}{item}" for place, item in enumerate(items)])]  # flags, known by their place
    if all(issubclass(cls, _NUMBERS) for cls in classes):
        try:
            return _numbers(np.array(items, dtype=np.float64))
        except OverflowError:
            return [(BROKEN, items)]
    parts = [part for item in items for part in _parts(item)]
    strings = [item[0] for kind, item in parts if kind == "terms"]
    return [part for part in parts if part[0] != "terms"] + ([("terms", strings)] if strings else [])


def _numbers(numbers: Array) -> list[tuple[str, Any]]:
    return [(f"list {len(numbers)}" if np.isfinite(numbers).all() else BROKEN, numbers)] if len(numbers) else []
