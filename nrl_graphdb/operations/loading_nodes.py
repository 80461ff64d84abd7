"""Which node each row of a node table and each end of a relationship means: a new one, or one that is there."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nrl_graphdb.adapter.loading import Labels, Loader, Population
from nrl_graphdb.adapter.loading_values import Columns, check_name
from nrl_graphdb.core.arrays import Array, Ids
from nrl_graphdb.core.errors import NrlError, closest, counted, shown
from nrl_graphdb.files.tables import Column, Nodes, Origin, Relationships, coded, first, groups, text_column

DEFAULT_LABEL = "Node"
MAX_KINDS = 10_000  # each set of labels and each type is a query to compile
NEW = -1


@dataclass(eq=False)
class Block:
    """A node table with its labels settled. `ids` holds Neo4j's id of each row, or NEW until it is created."""

    table: Nodes
    kinds: Array  # positions in label_sets
    label_sets: list[Labels]
    ids: Ids

    @classmethod
    def of(cls, table: Nodes, label: str | None) -> "Block":
        kinds, texts = coded(pa.nulls(len(table.ids), pa.large_string()) if table.labels is None else table.labels)
        if len(texts) > MAX_KINDS:
            raise table.origin.error(f"it has {len(texts):,} different labels, and the limit is {MAX_KINDS:,}.")
        sets = []
        for text, (_, rows) in zip(texts, groups(kinds), strict=True):
            given = frozenset(filter(None, map(str.strip, (text or "").split(";"))))
            sets.append(given or frozenset({label or table.space or DEFAULT_LABEL}))
            for name in sets[-1]:
                check_name(name, "label", table.origin, int(rows[0]))
        return cls(table, kinds, sets, np.full(len(kinds), NEW, dtype=np.int64))

    @property
    def labels(self) -> Labels:
        return frozenset().union(*self.label_sets)

    @property
    def population(self) -> Population:
        return Population(self.table.space, self.table.key, frozenset(self.label_sets))


def check_unique(blocks: Sequence[Block]) -> None:
    spaces = defaultdict(list)
    for block in blocks:
        spaces[block.table.space].append(block.table)
    for tables in spaces.values():
        ids = pa.concat_arrays([table.ids for table in tables])
        earliest = pc.index_in(ids, ids).to_numpy()
        if len(repeats := np.flatnonzero(earliest != np.arange(len(ids)))):
            places = [(table.origin, row) for table in tables for row in range(len(table.ids))]
            (origin, row), (before, row_before) = places[repeats[0]], places[earliest[repeats[0]]]
            raise origin.error(
                f"the id {shown(ids[repeats[0]].as_py())} is on {before.place(row_before)}"
                f"{'' if before is origin else f' of {before.file}'} too. Give each node one row. Kinds of node that"
                " share ids need a file each, with a heading such as id:ID(Person).",
                row,
            )


def keep_spaces_apart(blocks: Sequence[Block], notes: list[str]) -> None:
    """Nodes of two spaces with the same labels and id could never be told apart, so they get the space as a label."""
    clashing = {
        one.table.space
        for one in blocks
        for other in blocks
        if one.table.space not in ("", other.table.space)
        and one.table.key == other.table.key
        and any(a <= b or b <= a for a in one.label_sets for b in other.label_sets)
        and pc.any(pc.is_in(one.table.ids, other.table.ids)).as_py()
    }
    for block in blocks:
        if (space := block.table.space) in clashing and not all(space in labels for labels in block.label_sets):
            check_name(space, "label", block.table.origin)
            block.label_sets = [labels | {space} for labels in block.label_sets]
            notes.append(f"{block.table.origin.file}: the nodes also got the label {space}, since id spaces overlap.")


def find_existing(block: Block, loader: Loader, known: Sequence[Population], taken: set[int]) -> None:
    """A row means the node with its id and its labels, or failing that with more or fewer of them."""
    table = block.table
    found = list(loader.nodes(block.labels | {DEFAULT_LABEL}, table.key, table.ids)) if len(table.ids) else []
    rows = pc.index_in(text_column([text for _, text, _ in found]), table.ids).to_pylist()
    wanted = [block.label_sets[kind] for kind in block.kinds.tolist()] if found else []
    exact: dict[int, bool] = {}
    doubtful = set()
    for (node, _, labels), row in zip(found, rows, strict=True):
        if row is None or node in taken or not (labels <= wanted[row] or wanted[row] <= labels):
            continue
        same = labels == wanted[row]
        if exact.get(row) == same:
            doubtful.add(row)
        elif same or row not in exact:
            exact[row], block.ids[row] = same, node
            doubtful.discard(row)
    if doubtful:
        row = min(doubtful)
        raise table.origin.error(
            f"the database has several :{':'.join(sorted(wanted[row]))} nodes whose {table.key} is"
            f" {shown(table.ids[row].as_py())}. Merge them, or load under another --label.",
            row,
        )
    plain = [
        row for (*_, labels), row in zip(found, rows, strict=True) if labels == {DEFAULT_LABEL} and row is not None
    ]
    if table.labels is not None and (beside := int(np.count_nonzero(block.ids[plain] == NEW))):
        table.origin.note(
            f"made {counted(beside, 'node')} beside :{DEFAULT_LABEL} nodes with the same id. If an edge list made"
            " those, delete them and load it again."
        )
    taken.update(block.ids[block.ids != NEW].tolist())
    spaces = {each.space for each in known if each.key == table.key and each.label_sets & set(block.label_sets)}
    if exact and table.space and spaces - {""} and table.space not in spaces:
        raise table.origin.error(
            f"a node of the id space {min(spaces - {''})} has this label and id already. Give {table.space} its own"
            " label, or load both files in one call.",
            min(exact),
        )


def refuse_merging(block: Block, columns: Columns, loader: Loader) -> None:
    """Unrelated graphs share ids such as 1, 2, 3, and with no label of their own nothing else tells them apart."""
    unlabelled = block.table.labels is None and not block.table.space
    if unlabelled and (change := loader.first_change(columns, np.flatnonzero(block.ids != NEW), block.ids)):
        row, name = change
        raise block.table.origin.error(
            f"a :{DEFAULT_LABEL} node with the id {shown(block.table.ids[row].as_py())} has another '{name}' already."
            f" For a different graph, give it its own --label. To update these nodes, give --label {DEFAULT_LABEL}.",
            row,
        )


class Directory:
    """Finds the ends of relationships among this load's nodes, then among those of earlier loads."""

    def __init__(self, blocks: list[Block], loader: Loader, known: Sequence[Population], label: str | None) -> None:
        self._blocks, self._loader, self._known, self._label = blocks, loader, known, label
        self._strict = bool(blocks)
        self.matched = 0  # nodes of earlier loads that only relationships name
        self._spaces: dict[str, tuple[Column, list[Ids]]] = {}

    def add(self, tables: Sequence[Relationships], notes: list[str]) -> None:
        """Find every end. With no node table, those that are nowhere become a new block."""
        ends = defaultdict(list)
        for table in tables:
            ends[table.source_space].append((table.origin, "source", table.sources))
            ends[table.target_space].append((table.origin, "target", table.targets))
        for space, columns in ends.items():
            own = [block for block in self._blocks if block.table.space == space]
            names, ids = [block.table.ids for block in own], [block.ids for block in own]
            used = pc.unique(pa.concat_arrays([column for *_, column in columns]))
            missing = used.filter(pc.invert(pc.is_in(used, pa.concat_arrays([text_column([]), *names]))))
            earlier = self._earlier(space, missing, columns) if len(missing) else {}
            self.matched += len(earlier)
            names.append(text_column(list(earlier)))
            ids.append(np.fromiter(earlier.values(), dtype=np.int64))
            if len(missing := missing.filter(pc.invert(pc.is_in(missing, names[-1])))):
                if self._strict or space:
                    raise self._dangling(space, missing, columns, own)
                origin = replace(columns[0][0], unit="new node", numbers=None)
                self._blocks.append(block := Block.of(Nodes(origin=origin, ids=missing), self._label))
                names.append(missing)
                ids.append(block.ids)
                if earlier:
                    example = shown(missing[0].as_py())
                    notes.append(
                        f"Created {counted(len(missing), 'node')} that no earlier load had, such as {example}."
                    )
            self._spaces[space] = pa.concat_arrays(names), ids

    def positions(self, space: str, column: Column) -> Array:
        """Where each of a column of ends is in `ids`."""
        return pc.index_in(column, self._spaces[space][0]).to_numpy()

    def ids(self, space: str) -> Ids:
        """Neo4j's ids, as they stand now."""
        return np.concatenate(self._spaces[space][1])

    def _earlier(self, space: str, names: Column, columns: Sequence[tuple[Origin, str, Column]]) -> dict[str, int]:
        sets: dict[str, set[Labels]] = defaultdict(set)
        chosen = self._label if not (self._strict or space) else None  # a label for an edge list makes its own graph
        for each in self._known:
            if each.space == space or (not space and each.space):
                sets[each.key] |= {labels for labels in each.label_sets if chosen is None or chosen in labels}
        # Nodes that the user made count only under a label that the command names.
        sets["id"].add(frozenset({space or self._label or DEFAULT_LABEL}))
        wanted = set(names.to_pylist())
        found: dict[str, tuple[int, Labels]] = {}
        for key, label_sets in sets.items():
            labels_used = frozenset().union(*label_sets)
            fits: dict[Labels, bool] = {}
            for node, name, labels in self._loader.nodes(labels_used, key, names) if labels_used else ():
                if labels not in fits:
                    fits[labels] = any(each <= labels for each in label_sets)
                if name in wanted and fits[labels] and found.setdefault(name, (node, labels))[0] != node:
                    origin, role, row = _first_use(text_column([name]), columns)
                    both = " and ".join(":" + ":".join(sorted(each)) for each in (found[name][1], labels))
                    raise origin.error(
                        f"the {role} {shown(name)} could be either of two nodes, {both}. Choose with --label, or with"
                        " headings such as :START_ID(Person) and :END_ID(Movie).",
                        row,
                    )
        return {name: node for name, (node, _) in found.items()}

    def _dangling(
        self, space: str, missing: Column, columns: Sequence[tuple[Origin, str, Column]], own: Sequence[Block]
    ) -> NrlError:
        origin, role, row = _first_use(missing, columns)
        name = next(column[row].as_py() for place, end, column in columns if place is origin and end == role)
        spaces = {block.table.space for block in self._blocks} | {each.space for each in self._known}
        hint = f" No node file has that id space.{closest(space, spaces - {''})}" if space not in spaces else ""
        if not space and not own:
            hint = " The node files have id spaces, so name them here too, as in :START_ID(Person)."
        return origin.error(
            f"the {role} {shown(name)} is in no node file{f' of the id space {space}' if space else ''}, and no earlier"
            f" load has it.{hint} In all, {counted(len(missing), 'id')} lack{'s' * (len(missing) == 1)} a node.",
            row,
        )


def _first_use(names: Column, columns: Iterable[tuple[Origin, str, Column]]) -> tuple[Origin, str, int]:
    uses = [
        (origin, role, row) for origin, role, column in columns if (row := first(pc.is_in(column, names))) is not None
    ]
    return min((use for use in uses if use[0] is uses[0][0]), key=lambda use: use[2])
