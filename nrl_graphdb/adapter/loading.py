"""Bulk loading over the driver, with no plugin.

Columns travel as lists and nodes are addressed by their internal ids, which costs no index and no MERGE. What exists
already is read first, and the caller sends only what is missing.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import neo4j
import numpy as np
from neo4j.exceptions import Forbidden

from nrl_graphdb.adapter.cypher import BOOKKEEPING, any_of, quoted
from nrl_graphdb.adapter.loading_values import Batches, Columns, comparable
from nrl_graphdb.core.arrays import Array, Ids
from nrl_graphdb.core.errors import NrlError

Labels = frozenset[str]

_READ = 100_000  # values that one query collects on the server's heap
_RECORD = "nrl load "


@dataclass(frozen=True)
class Population:
    """Nodes that a load has made: those of one id space, by the property and the labels that they were given."""

    space: str
    key: str
    label_sets: frozenset[Labels]


@dataclass(frozen=True)
class Statement:
    query: str
    batches: Batches
    ids: Ids | None = None  # receives the ids of new nodes, by row


@contextmanager
def opened(driver: neo4j.Driver, database: str | None) -> Iterator["Loader"]:
    def session() -> neo4j.Session:
        # id() is deprecated, and every query would log that.
        return driver.session(database=database, notifications_min_severity="OFF", initial_retry_delay=0.05)

    # Neo4j gives a deleted node's id to another only after older transactions end, so an idle one keeps ours true.
    with session() as holder, holder.begin_transaction(timeout=0) as held, session() as working:
        held.run("RETURN 1").consume()
        yield Loader(working)


class Loader:
    def __init__(self, session: neo4j.Session) -> None:
        self._session = session

    def populations(self) -> list[Population]:
        names = self._session.run("SHOW INDEXES YIELD name WHERE name STARTS WITH $start", start=_RECORD + "[").value()
        records = (json.loads(name.removeprefix(_RECORD)) for name in names)
        return [Population(space, key, frozenset(map(frozenset, sets))) for space, key, sets in records]

    def remember(self, population: Population) -> bool:
        """Let later loads tell these nodes from the user's others. False if the user may not create an index.

        The record is the name of an index that stays empty. A node or a property would show in the user's graph, and
        an index on the loaded label would collide with the user's own indexes and constraints.
        """
        text = json.dumps([population.space, population.key, sorted(map(sorted, population.label_sets))])
        label = f"_NrlLoad_{hashlib.sha256(text.encode()).hexdigest()[:16]}"
        try:
            query = f"CREATE INDEX $name IF NOT EXISTS FOR (n:{label}) ON (n.{quoted(population.key)})"
            self._session.run(query, name=_RECORD + text).consume()
        except Forbidden:
            return False
        return True

    def nodes(self, labels: Iterable[str], key: str, wanted: Any) -> Iterator[tuple[int, str, Labels]]:
        """The id, key and labels of nodes that have one of the labels, among them all whose key is in `wanted`."""
        label, value = any_of(sorted(labels)), f"n.{quoted(key)}"
        rest = (
            f"AND NOT n:{BOOKKEEPING} AND {value} IS :: STRING NOT NULL | INTEGER NOT NULL"
            f" RETURN collect(id(n)), collect(toString({value})), collect(labels(n))"
        )
        if not self._one(f"RETURN EXISTS {{ (n{label}) }}")[0]:
            return
        if len(wanted) <= _READ:
            keys = wanted.to_pylist()
            keys += [int(text) for text in keys if len(text) < 19 and text.removeprefix("-").isdecimal()]
            parts: Iterable[Any] = [self._one(f"MATCH (n{label}) WHERE {value} IN $keys {rest}", keys=keys)]
        else:  # a scan for each chunk of keys would be quadratic
            low, high = self._one(f"MATCH (n{label}) RETURN min(id(n)), max(id(n))")
            query = f"UNWIND range($start, $start + {_READ - 1}) AS i MATCH (n) WHERE id(n) = i AND n{label} {rest}"
            parts = (self._one(query, start=start) for start in range(low, high + 1, _READ))
        for ids, keys, label_lists in parts:
            yield from zip(ids, keys, map(frozenset, label_lists), strict=True)

    def list_length(self, labels: Iterable[str], name: str) -> int | None:
        """The length of a list that some node with one of the labels has in a property."""
        value = f"n.{quoted(name)}"
        query = f"MATCH (n{any_of(sorted(labels))}) WHERE {value} IS :: LIST<INTEGER | FLOAT> NOT NULL"
        return next(iter(self._session.run(f"{query} RETURN size({value}) LIMIT 1").value()), None)

    def relationships(self, sources: Ids, types: Sequence[str], names: Sequence[str]) -> Iterator[tuple[Any, ...]]:
        """The id, source, target, type and named properties of the relationships of these types out of `sources`."""
        start = "UNWIND $ids AS i MATCH (a) WHERE id(a) = i"
        fields = ["id(r)", "i", "id(b)", "type(r)"]
        if names:  # collect() would drop a bare null
            fields.append(f"[{', '.join(f'r.{quoted(name)}' for name in names)}]")
        budget = _READ // (1 + len(names))
        for part in np.split(sources, range(_READ, len(sources), _READ)):
            ids, degrees = map(
                np.array, self._one(f"{start} RETURN collect(i), collect(COUNT {{ (a)-->() }})", ids=part)
            )
            hubs, linked = degrees > budget, (degrees > 0) & (degrees <= budget)
            cuts = np.flatnonzero(np.diff(np.cumsum(degrees[linked]) // budget)) + 1
            # Collected lists are many times faster than rows, but a hub's could fill the heap.
            for form, chunks in (("collect({})", np.split(ids[linked], cuts)), ("[{}]", [ids[hubs]])):
                returned = ", ".join(map(form.format, fields))
                query = f"{start} MATCH (a)-[r]->(b) WHERE type(r) IN $types RETURN {returned}"
                for chunk in filter(len, chunks):
                    for record in self._session.run(query, ids=chunk, types=types):
                        columns = [*record[:4], *zip(*record[4], strict=True)] if names else list(record)
                        yield from zip(*columns[:4], *(map(comparable, each) for each in columns[4:]), strict=True)

    def literals(self, kind: str, texts: list[Any]) -> list[Any]:
        """Points or temporal values as Neo4j reads them. Raises neo4j's ClientError at one that it cannot."""
        query = f"RETURN [text IN $texts | {quoted(kind)}(text)]"
        parts = (self._one(query, texts=texts[start : start + _READ])[0] for start in range(0, len(texts), _READ))
        return [value for part in parts for value in part]

    def write(self, statements: Iterable[Statement], atomic: bool, advance: Callable[[int], None]) -> None:
        """Run the statements in one transaction, or in one for each batch. `advance` hears of each batch's rows."""

        def run(transaction: Any, statement: Statement, rows: Array, parameters: dict[str, Any]) -> None:
            ids, count = transaction.run(statement.query, parameters).single(strict=True)
            if count != len(rows):
                raise NrlError("Another client deleted nodes while they were being loaded. Run the command again.")
            if statement.ids is not None:
                statement.ids[rows] = ids

        if atomic:
            with self._session.begin_transaction() as transaction:
                for statement in statements:
                    for rows, parameters in statement.batches:
                        run(transaction, statement, rows, parameters)
                        advance(len(rows))
            return
        for statement in statements:
            for rows, parameters in statement.batches:
                self._session.execute_write(run, statement, rows, parameters)
                advance(len(rows))

    def _one(self, query: str, **parameters: Any) -> Any:
        return self._session.run(query, parameters).single(strict=True)


def create_nodes(labels: Iterable[str], columns: Columns, rows: Array, ids: Ids) -> Statement:
    pattern = f"(n{_all_of(labels)} {_entries(columns)})"
    return Statement(f"{_ROWS} CREATE {pattern} RETURN collect(id(n)), count(*)", columns.batches(rows), ids)


def update_nodes(labels: Iterable[str], columns: Columns, rows: Array, ids: Ids) -> Statement:
    """An empty cell leaves the node's value as it is. So does the first column, the key, which may be a number."""
    changes = [f"n.{quoted(name)} = coalesce($c{i}[i], n.{quoted(name)})" for i, name in enumerate(columns.names)]
    query = f"{_ROWS} MATCH (n) WHERE id(n) = $a[i] SET {', '.join([f'n{_all_of(labels)}', *changes[1:]])}"
    return Statement(f"{query} RETURN null, count(*)", columns.batches(rows, a=ids))


def create_relationships(kind: str, columns: Columns, rows: Array, sources: Ids, targets: Ids) -> Statement:
    ends = "MATCH (a) WHERE id(a) = $a[i] MATCH (b) WHERE id(b) = $b[i]"
    query = f"{_ROWS} {ends} CREATE (a)-[:{quoted(kind)} {_entries(columns)}]->(b) RETURN null, count(*)"
    return Statement(query, columns.batches(rows, a=sources, b=targets))


_ROWS = "UNWIND range(0, $count - 1) AS i"


def _all_of(labels: Iterable[str]) -> str:
    return "".join(f":{quoted(label)}" for label in sorted(labels))


def _entries(columns: Columns) -> str:
    return "{" + ", ".join(f"{quoted(name)}: $c{i}[i]" for i, name in enumerate(columns.names)) + "}"
