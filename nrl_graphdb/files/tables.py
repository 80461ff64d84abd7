"""What every reader gives: tables of nodes and of relationships that know nothing of Neo4j."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from nrl_graphdb.core.arrays import Array, Sparse
from nrl_graphdb.core.errors import NrlError

Column: TypeAlias = Any  # a pyarrow.Array with null for an empty cell; pyarrow has no type annotations


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8-sig"
    columns: tuple[str, ...] = ()  # the header of a text file that has none
    rename: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Origin:
    """Where rows come from, for messages."""

    file: str
    notes: list[str]
    unit: str = "line"
    numbers: Array | None = None  # of each row, if they are not 1, 2, 3...

    def place(self, row: int) -> str:
        return f"{self.unit} {row + 1 if self.numbers is None else self.numbers[row]}"

    def error(self, text: str, row: int | None = None) -> NrlError:
        return NrlError(f"{self.file}{'' if row is None else f', {self.place(row)}'}: {text}")

    def note(self, text: str) -> None:
        self.notes.append(f"{self.file}: {text}")


@dataclass(frozen=True, eq=False)
class Sheet:
    """The cells of a text or Parquet file under their headings, before any has a meaning."""

    origin: Origin
    headings: list[str]
    columns: list[Column]
    typed: bool = False  # whether the file itself says which columns are text
    decimal_comma: bool = False


@dataclass(frozen=True, eq=False)
class Features:
    """Numeric lists of one length, kept sparse until they are written. A row with no entry has no list."""

    matrix: Sparse


@dataclass(frozen=True, eq=False)
class Literals:
    """Text, or lists of text, that spells a point or a temporal value in the database's own notation."""

    kind: str
    text: Column


Property: TypeAlias = "Column | Features | Literals"


@dataclass(frozen=True, eq=False, kw_only=True)
class Nodes:
    origin: Origin
    ids: Column  # text, never null
    key: str = "id"  # the property that holds them
    space: str = ""  # ids are unique within a space
    labels: Column | None = None  # text, with ';' between several; null for the default
    properties: dict[str, Property] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class Relationships:
    origin: Origin
    sources: Column  # text, never null
    targets: Column
    source_space: str = ""
    target_space: str = ""
    types: Column | None = None  # text; null for the default
    properties: dict[str, Property] = field(default_factory=dict)


Table: TypeAlias = Nodes | Relationships


def first(mask: Column) -> int | None:
    """The first row at which a boolean column is true."""
    row = mask.index(True).as_py()
    return None if row < 0 else row


def coded(column: Column) -> tuple[Array, list[Any]]:
    """The distinct values of a column in order of appearance, and each row's position among them."""
    encoded = column.dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def text_column(values: Any) -> Column:
    return pa.array(values, pa.large_string())


def groups(codes: Array) -> list[tuple[int, Array]]:
    """Each code that occurs, with its positions in order."""
    order = np.argsort(codes, kind="stable")
    distinct, starts = np.unique(codes[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))
