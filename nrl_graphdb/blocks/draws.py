"""Random numbers for kernels. Each is a hash of a counter, so work can be split among threads in any way."""

from typing import Any

import numpy as np

from nrl_graphdb.core.arrays import Array
from nrl_graphdb.core.jit import kernel

STRIDE = np.uint64(0x9E3779B97F4A7C15)  # what a stream's state grows by between draws
_HALF = np.uint64(32)
_LOW = np.uint64(2**32 - 1)


def new_key(generator: np.random.Generator) -> np.uint64:
    """The key of a family of streams."""
    return generator.integers(2**64, dtype=np.uint64)


@kernel(_nrt=False)
def mix(state: Any) -> Any:
    """64 random bits for each state: the output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel(_nrt=False)
def stream(key: Any, number: int) -> Any:
    """The first state of one stream of a family."""
    return mix(key + np.uint64(number) * STRIDE)


@kernel(_nrt=False)
def fraction(bits: Any) -> Any:
    """A number from 0 up to 1."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@kernel(_nrt=False)
def below(bits: Any, count: int) -> Any:
    """A whole number under `count`, from the upper half of the bits."""
    return np.int64(((bits >> _HALF) * np.uint64(count)) >> _HALF)


@kernel(_nrt=False, forceinline=True)
def pick(bits: Any, table: Array, start: int, count: int) -> Any:
    """An item, by its chance, from the run of an alias table that begins at `start`."""
    slot = np.uint64(start + below(bits, count))
    return np.int32(table[slot, 1 + ((bits & _LOW) >= table[slot, 0])])


@kernel(_nrt=False)
def fill_alias_table(offsets: Array, items: Array, chances: Array, table: Array, queue: Array) -> None:
    """Walker's alias method for each run of `chances` between two offsets. The chances of a run add up to 1.

    A row of the uint32 `table` holds a threshold and the items below and above it. `queue` is as long as a run can be.
    """
    for run in range(len(offsets) - 1):
        start, stop = offsets[run], offsets[run + 1]
        count = stop - start
        light, heavy = 0, count  # light slots queue up from the front, heavy ones from the back
        for slot in range(start, stop):
            table[slot, 0], table[slot, 1], table[slot, 2] = 0, items[slot], items[slot]
            if chances[slot] * count < 1:
                queue[light] = slot
                light += 1
            else:
                heavy -= 1
                queue[heavy] = slot
        lights, light = light, 0
        spare = chances[queue[heavy]] * count if heavy < count else 0.0
        rest = -1.0  # what is left of a heavy slot that has turned light
        while heavy < count and (rest >= 0 or light < lights):
            if rest >= 0:
                slot, own, rest = queue[heavy - 1], rest, -1.0
            else:
                slot, own = queue[light], chances[queue[light]] * count
                light += 1
            table[slot, 0], table[slot, 2] = np.int64(own * 2.0**32), items[queue[heavy]]
            spare -= 1 - own
            if spare < 1:
                rest = max(spare, 0.0)
                heavy += 1
                spare = chances[queue[heavy]] * count if heavy < count else 0.0


def alias_table(offsets: Array, items: Array, chances: Array) -> Array:
    """The table that `pick` draws from."""
    table = np.empty((len(items), 3), dtype=np.uint32)
    fill_alias_table(offsets, items, chances, table, np.empty(np.diff(offsets).max(), dtype=np.int64))
    return table
