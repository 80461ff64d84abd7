"""One writer at a time for each model, across processes and machines.

Neo4j can lock only what exists, and concurrent MERGEs make duplicates. So each writer commits a lock node of its own
and then locks all of that name, in the order of their ids: of two writers, the later one sees a node that the earlier
holds. The holder deletes them in its own transaction, so a commit leaves none, and a killed holder frees them at once.
"""

from nrl_graphdb.adapter.cypher import BOOKKEEPING
from nrl_graphdb.adapter.port import Session, Transaction

_LOCKS = f"(l:{BOOKKEEPING} {{kind: 'lock', name: $name}})"


def lock(session: Session, tx: Transaction, name: str) -> None:
    """Wait for the lock, which `tx` then holds until it ends."""
    while True:
        with session.separately(write=True) as other:
            other.query(f"CREATE {_LOCKS}", name=name)
        if seize(tx, name):
            return


def seize(tx: Transaction, name: str) -> bool:
    """Lock the lock nodes that there are. False if the holder before us has deleted them all, ours included."""
    tx.query(f"MATCH {_LOCKS} WITH l ORDER BY id(l) SET l.held = true", name=name)
    return tx.value(f"MATCH {_LOCKS} WHERE l.held DETACH DELETE l RETURN count(*) > 0", name=name)
