"""Numbers, dates, durations and times of day. Each becomes a bump on a line, so close values overlap."""

from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import SplineTransformer

from nrl_graphdb.blocks.features.base import LARGEST, Encoder, Matrix, State, side_by_side, unit_rows
from nrl_graphdb.core.arrays import Array

QUANTILES = np.linspace(0, 1, 33)
MAX_CODES = 8192
DAY = 86_400
AS_CODE, AS_QUANTITY = 0.8, 0.25  # the share of a row that goes to a whole number's own column


def learn_scale(numbers: Array) -> Array:
    """Two rows: values, and their places from 0 to 1.

    A place is part rank, which undoes skew and outliers, and part distance, which keeps a real gap open.
    """
    ordered = np.sort(numbers)
    knots = np.unique(np.quantile(ordered, QUANTILES, method="nearest"))
    if len(knots) == 1:
        return np.array([knots, [0.5]])
    ranks = np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")
    steps = np.diff(knots)
    gaps = np.minimum(steps, 8 * np.median(steps))
    places = np.diff(ranks) / np.ptp(ranks) * 2 / 3 + gaps / gaps.sum() / 3
    return np.array([knots, np.concatenate([[0], np.cumsum(places)])])


def bumps(numbers: Array, scale: Array) -> Array:
    return unit_rows(_splines("constant").transform(np.interp(numbers, *scale)[:, None]))


@cache
def _splines(extrapolation: str) -> Any:
    return SplineTransformer(n_knots=9, degree=3, extrapolation=extrapolation).fit([[0.0], [1.0]])


class Numbers(Encoder):
    """Whole numbers that repeat may be category codes, so each also gets a column of its own."""

    def learn(self, values: Array) -> State:
        middle = np.median(_floats(values, 0))
        # Floats cannot tell neighbouring 64-bit integers apart, but they can tell their distances from the middle.
        origin = middle if 2**53 < abs(middle) < 2**64 else 0.0
        numbers = _floats(values, int(origin))
        state = {"origin": np.array([origin]), "scale": learn_scale(numbers)}
        codes, counts = np.unique(numbers, return_counts=True)
        if len(codes) > 1 and (codes == np.round(codes)).all() and counts[counts > 1].sum() >= len(numbers) / 2:
            kept = np.sort(np.argsort(-counts, kind="stable")[: min(MAX_CODES, np.count_nonzero(counts > 1))])
            state |= {"codes": codes[kept], "share": np.array([AS_CODE if _ragged(counts) else AS_QUANTITY])}
        return state

    def encode(self, values: Array, state: State) -> Matrix:
        numbers = _floats(values, int(state["origin"][0]))
        rows = bumps(numbers, state["scale"])
        if "codes" not in state:
            return rows
        codes, share = state["codes"], float(state["share"][0])
        columns = np.searchsorted(codes, numbers).clip(max=len(codes) - 1)
        known = np.flatnonzero(codes[columns] == numbers)
        own = sparse.csr_array((np.ones(len(known)), (known, columns[known])), shape=(len(numbers), len(codes)))
        return unit_rows(side_by_side([rows * (1 - share) ** 0.5, own * share**0.5]))


def heed_links(state: State, values: Array, ends: Array) -> State:
    """Take whole numbers for codes if links join equal values and hardly favour neighbouring ones.

    `ends` has two rows, with the positions in `values` of the ends of each link.
    """
    ranks = np.unique(_floats(values, int(state["origin"][0])), return_inverse=True)[1][ends]
    shares = np.bincount(ranks.ravel()) / max(ranks.size, 1)
    apart = np.abs(ranks[0] - ranks[1])
    equal, equal_by_chance = np.count_nonzero(apart == 0), len(apart) * shares @ shares
    beside, beside_by_chance = np.count_nonzero(apart == 1), len(apart) * 2 * shares[1:] @ shares[:-1]
    if equal < 2 * equal_by_chance + 20 or 3 * beside * equal_by_chance > equal * beside_by_chance:
        return state
    return {**state, "share": np.array([AS_CODE])}


def _floats(values: Array, origin: int) -> Array:
    shifted = values - origin if origin else values
    try:
        return shifted.astype(np.float64).clip(-LARGEST, LARGEST)
    except OverflowError:  # Python's integers have no limit
        return np.array([min(max(value, -LARGEST), LARGEST) for value in shifted], dtype=np.float64)


def _ragged(counts: Array) -> bool:
    """Neighbouring values of a quantity are about equally common; those of a code differ by more than chance."""
    sums, differences = counts[1:] + counts[:-1], np.diff(counts)
    telling = sums >= 8
    return bool(telling.sum() >= 4 and np.mean(((differences**2 - sums) / sums**2)[telling]) > 0.12)


class Seconds(Encoder):
    """Dates, with or without a time, or durations. A time without a zone counts as UTC."""

    def read(self, values: list[Any]) -> Array:
        return np.array([_seconds(value) for value in values], dtype=np.float64)

    def learn(self, values: Array) -> State:
        return {"scale": learn_scale(values)}

    def encode(self, values: Array, state: State) -> Matrix:
        return bumps(values, state["scale"])


def _seconds(value: date | timedelta) -> float:
    if isinstance(value, timedelta):
        return value.total_seconds()
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


class TimesOfDay(Encoder):
    """The time on the local clock, on a circle, so that 23:59 is close to 00:01."""

    def read(self, values: list[Any]) -> Array:
        return np.array([value.hour * 3600 + value.minute * 60 + value.second for value in values]) / DAY

    def learn(self, values: Array) -> State:
        return {}

    def encode(self, values: Array, state: State) -> Matrix:
        return unit_rows(_splines("periodic").transform(values[:, None]))
