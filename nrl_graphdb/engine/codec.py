"""Messages to and from the plugin. The frames mirror Engine.java, and the extension types Codec.java."""

import struct
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import IO, Any

import msgpack
import numpy as np

from nrl_graphdb.adapter.port import Node
from nrl_graphdb.core.graph import Point, duration

_ARRAYS: dict[int, np.dtype[Any]] = {1: np.dtype("<f4"), 2: np.dtype("<f8"), 3: np.dtype("<i4"), 4: np.dtype("<i8")}
_FLOATS, _LONGS, _NODE, _HANDLE, _TEMPORAL, _DURATION, _POINT = 1, 4, 5, 6, 7, 8, 9
_HEADER = struct.Struct(">ii")


@dataclass(frozen=True)
class Handle:
    """An argument that only Neo4j understands, such as a date. It can go back as a query's parameter."""

    index: int
    text: str

    def __repr__(self) -> str:
        return self.text


def frame(message: list[Any]) -> bytes:
    body = msgpack.packb(message, default=_extension, unicode_errors="replace")
    return _HEADER.pack(len(body), ~len(body)) + body


def read(stream: IO[bytes]) -> list[Any] | None:
    """The next message, or None once the plugin has gone."""
    if len(header := stream.read(_HEADER.size)) < _HEADER.size:
        return None
    length, complement = _HEADER.unpack(header)
    if length < 0 or complement != ~length:
        raise ValueError("a frame has a damaged header")
    return msgpack.unpackb(stream.read(length), ext_hook=_value)


def _extension(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        for code in (_FLOATS, _LONGS):
            if value.dtype == _ARRAYS[code]:
                return msgpack.ExtType(code, value.tobytes())
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Node):
        return msgpack.ExtType(_NODE, msgpack.packb(value.id))
    if isinstance(value, Handle):
        return msgpack.ExtType(_HANDLE, msgpack.packb([value.index, value.text]))
    raise TypeError(f"The plugin cannot take a {type(value).__name__}.")


def _value(code: int, payload: bytes) -> Any:
    if code in _ARRAYS:
        return np.frombuffer(payload, _ARRAYS[code])
    fields = msgpack.unpackb(payload, ext_hook=_value)
    if code == _NODE:
        return Node(fields)
    if code == _HANDLE:
        return Handle(*fields)
    if code == _POINT:
        return Point(fields[0], tuple(map(float, fields[1])))
    if code == _DURATION:
        return duration(*fields)
    if code == _TEMPORAL:
        kind, text = fields
        try:
            return (datetime if kind.endswith("DateTime") else date if kind.endswith("Date") else time).fromisoformat(
                text
            )
        except ValueError:
            return None  # Python's years end at 9999
    raise ValueError(f"unknown extension type {code}")
