"""The skip-gram gradients of one piece: the same stretch of LANES walks, each walk in a lane of the vector registers.

Vectors are copied into tiles, a tile being LANES dimensions of the LANES nodes at one position. Every product is then
a plain multiply-add of registers, with no sum across lanes. The tiles go through a small ring that stays in the cache.

For a node with vector x, neighbours y in its window with weights w, and m = sum(w), the gradient is

    sum of w sigmoid(shift - x.y) y  -  negatives m E[sigmoid(x.z - shift) z]  -  DECAY m x x.x / (1 + x.x)

where z is a random node. A few samples of z estimate that expectation poorly, so they estimate only how it differs from
(the mean sigmoid) times (the mean of a larger pool of z): a control variate, which removes most of the noise.
"""

import math
from typing import NamedTuple

import numpy as np

from nrl_graphdb.blocks import simd
from nrl_graphdb.blocks.simd import LANES, LINE, TILE, load, load_tile, splat, splat_tile, store
from nrl_graphdb.core.arrays import Array
from nrl_graphdb.core.jit import kernel

POOL = 64  # random nodes for each piece, from which its positions take their negative samples in turn
DECAY = 0.03  # weight decay, which stops spare dimensions from fitting the noise of the walks
BLOCK = 12  # positions that go through each stage together


class Piece(NamedTuple):
    """A thread's input and work space. Arrays by token have LANES entries for each position."""

    nodes: Array  # by token; -1 after the end of a walk
    places: Array  # by token: where in the output its direction goes
    weights: Array  # of a pair of nodes 1, 2, ... steps apart
    pool_nodes: Array
    lengths: Array  # by token: the length of its gradient, an output
    rows: Array  # by token: where its vector starts
    alive: Array  # by token: 1 or 0
    masses: Array  # by token: m
    pool: Array  # [chunk of LANES dimensions, pool node or their mean, dimension]
    ring: Array  # [chunk, position modulo a power of two, tile]
    pulls: Array  # [position, distance, lane]: first x.y, then the factor of y
    pushes: Array  # [position in the block, sample or mean or own vector, lane]: likewise
    sums: Array  # [position in the block, chunk, tile]: the gradients


def packed_width(width: int) -> int:
    """The float32 items that hold one direction, at a byte for each dimension."""
    return -(-width // (4 * LANES)) * LANES


def _shapes(width: int, positions: int, reach: int, samples: int) -> dict[str, tuple[int, ...]]:
    """The shape of each float32 array of a Piece."""
    ring = 1 << (min(positions, BLOCK + 2 * reach) - 1).bit_length()
    return {
        **dict.fromkeys(("lengths", "alive", "masses"), (positions * LANES,)),
        "weights": (reach,),
        "pool": (width // LANES, POOL + 1, LANES),
        "ring": (width // LANES, ring + 1, TILE),  # the spare tile keeps chunks from sharing sets of the cache
        "pulls": (positions, reach, LANES),
        "pushes": (BLOCK, samples + 2, LANES),
        "sums": (BLOCK, packed_width(width) * 4 // LANES, TILE),
    }


def new_piece(width: int, positions: int, reach: int, samples: int) -> Piece:
    """Room for pieces of up to these sizes."""
    return Piece(
        nodes=np.zeros(positions * LANES, dtype=np.int32),
        places=np.zeros(positions * LANES, dtype=np.int64),
        rows=np.zeros(positions * LANES, dtype=np.int64),
        pool_nodes=np.zeros(POOL, dtype=np.int32),
        **{name: simd.aligned_zeros(*shape) for name, shape in _shapes(width, positions, reach, samples).items()},
    )


def piece_bytes(width: int, positions: int, reach: int, samples: int) -> int:
    """The size of `new_piece`."""
    return 20 * positions * LANES + 4 * (POOL + sum(map(math.prod, _shapes(width, positions, reach, samples).values())))


@kernel(_nrt=False)
def fill_gradients(
    vectors: Array, piece: Piece, count: int, centres: int, reach: int, negatives: int, shift: float, out: Array
) -> None:
    """Gradients of the first `count` positions, from the pairs up to `reach` apart that start in the first `centres`.

    Each token's length goes to `piece.lengths`, and 127 times its direction, as packed bytes, to its place in `out`.
    """
    for token in range(count * LANES):
        piece.rows[token] = max(piece.nodes[token], 0) * vectors.shape[1]
        piece.alive[token] = piece.nodes[token] >= 0
        piece.masses[token] = 0
    _copy_pool(vectors, piece)
    copied = 0
    for start in range(0, count, BLOCK):
        stop = min(start + BLOCK, count)
        needed = min(stop + reach, count)
        _copy_tiles(vectors, piece, copied, needed)
        copied = needed
        _multiply(piece, start, stop, count, centres, reach, out)
        _weigh(piece, start, stop, count, centres, reach, negatives, shift)
        _add_up(vectors, piece, start, stop, count, centres, reach)
        _pack(piece, start, stop, out)


@kernel(_nrt=False)
def _copy_pool(vectors: Array, piece: Piece) -> None:
    for chunk in range(len(piece.pool)):
        total = splat(0)
        for sample in range(POOL):
            part = load(vectors, piece.pool_nodes[sample] * vectors.shape[1] + chunk * LANES)
            store(piece.pool, (chunk * (POOL + 1) + sample) * LANES, part)
            total = total + part
        store(piece.pool, (chunk * (POOL + 1) + POOL) * LANES, total * splat(1 / POOL))


@kernel(_nrt=False)
def _tile_at(ring: Array, chunk: int, position: int) -> int:
    return (chunk * ring.shape[1] + (position & (ring.shape[1] - 2))) * TILE


@kernel(_nrt=False)
def _copy_tiles(vectors: Array, piece: Piece, start: int, stop: int) -> None:
    for position in range(start, stop):
        ahead = min(position + 2, stop - 1) * LANES
        for chunk in range(len(piece.ring)):
            if start == 0:  # later blocks are fetched during the arithmetic of the one before
                for lane in range(LANES):
                    simd.prefetch(vectors, piece.rows[np.uint64(ahead + lane)] + chunk * LANES)
            tile = simd.gather_tile(vectors, chunk * LANES, piece.rows, position * LANES)
            simd.store_tile(piece.ring, _tile_at(piece.ring, chunk, position), simd.transposed(tile))


@kernel(_nrt=False)
def _multiply(piece: Piece, start: int, stop: int, count: int, centres: int, reach: int, out: Array) -> None:
    ring, pulls, pushes = piece.ring, piece.pulls, piece.pushes
    samples = pushes.shape[1] - 2
    for at in range(start * reach, stop * reach):
        store(pulls, at * LANES, splat(0))
    for at in range(0, pushes.size, LANES):
        store(pushes, at, splat(0))
    for chunk in range(len(ring)):
        for position in range(start, stop):
            for lane in range(chunk % 4, LANES, 4):
                simd.prefetch_to_write(out, piece.places[np.uint64(position * LANES + lane)] + chunk // 4 * LANES)
            own = load_tile(ring, _tile_at(ring, chunk, position))
            for gap in range(min(reach, count - 1 - position) if position < centres else 0):
                at, other = (position * reach + gap) * LANES, load_tile(ring, _tile_at(ring, chunk, position + gap + 1))
                store(pulls, at, simd.add_products(load(pulls, at), own, other))
            at = (position - start) * (samples + 2) * LANES
            for sample in range(position * samples, (position + 1) * samples):
                other = splat_tile(piece.pool, (chunk * (POOL + 1) + sample % POOL) * LANES)
                store(pushes, at, simd.add_products(load(pushes, at), own, other))
                at += LANES
            store(pushes, at + LANES, simd.add_products(load(pushes, at + LANES), own, own))


@kernel(_nrt=False)
def _weigh(
    piece: Piece, start: int, stop: int, count: int, centres: int, reach: int, negatives: int, shift: float
) -> None:
    pulls, pushes, masses = piece.pulls, piece.pushes, piece.masses
    samples = pushes.shape[1] - 2
    usual = splat(0)
    for position in range(stop - start):
        for sample in range(samples):
            at = (position * (samples + 2) + sample) * LANES
            store(pushes, at, simd.sigmoid(load(pushes, at) - splat(shift)))
            usual = usual + load(pushes, at)
    usual = usual * splat(1 / ((stop - start) * samples))
    for position in range(start, stop):
        mass = load(masses, position * LANES)
        for gap in range(min(reach, count - 1 - position) if position < centres else 0):
            at, other = (position * reach + gap) * LANES, (position + gap + 1) * LANES
            weight = splat(piece.weights[gap]) * load(piece.alive, other)
            store(pulls, at, weight * simd.sigmoid(splat(shift) - load(pulls, at)))
            store(masses, other, load(masses, other) + weight)
            mass = mass + weight
        at = (position - start) * (samples + 2) * LANES
        for _ in range(samples):
            store(pushes, at, mass * splat(negatives / samples) * (usual - load(pushes, at)))
            at += LANES
        store(pushes, at, mass * splat(-negatives) * usual)
        square = load(pushes, at + LANES)
        store(pushes, at + LANES, mass * splat(-DECAY) * square / (splat(1) + square))
        store(piece.lengths, position * LANES, splat(1e-30))


@kernel(_nrt=False)
def _add_up(vectors: Array, piece: Piece, start: int, stop: int, count: int, centres: int, reach: int) -> None:
    ring, pulls, pushes, width = piece.ring, piece.pulls, piece.pushes, vectors.shape[1]
    samples = pushes.shape[1] - 2
    token, credit, last = (stop + reach) * LANES, 0, min(stop + reach + BLOCK, count) * LANES
    for chunk in range(len(ring)):
        for position in range(start, stop):
            credit += TILE  # fetch the next block's vectors at the pace of the arithmetic, which hides the wait
            while credit >= width and token < last:
                for column in range(0, width, LINE):
                    simd.prefetch(vectors, piece.rows[np.uint64(token)] + column)
                token, credit = token + 1, credit - width
            total = simd.zero_tile()
            at = (position - start) * (samples + 2) * LANES
            for sample in range(position * samples, (position + 1) * samples):
                other = splat_tile(piece.pool, (chunk * (POOL + 1) + sample % POOL) * LANES)
                total = simd.add_scaled(total, load(pushes, at), other)
                at += LANES
            total = simd.add_scaled(
                total, load(pushes, at), splat_tile(piece.pool, (chunk * (POOL + 1) + POOL) * LANES)
            )
            total = simd.add_scaled(total, load(pushes, at + LANES), load_tile(ring, _tile_at(ring, chunk, position)))
            for earlier in range(max(0, position - reach), min(position, centres)):
                factor = load(pulls, (earlier * reach + position - earlier - 1) * LANES)
                total = simd.add_scaled(total, factor, load_tile(ring, _tile_at(ring, chunk, earlier)))
            for gap in range(min(reach, count - 1 - position) if position < centres else 0):
                factor = load(pulls, (position * reach + gap) * LANES)
                total = simd.add_scaled(total, factor, load_tile(ring, _tile_at(ring, chunk, position + gap + 1)))
            simd.store_tile(piece.sums, ((position - start) * piece.sums.shape[1] + chunk) * TILE, total)
            at = position * LANES
            store(piece.lengths, at, simd.add_products(load(piece.lengths, at), total, total))


@kernel(_nrt=False)
def _pack(piece: Piece, start: int, stop: int, out: Array) -> None:
    chunks = piece.sums.shape[1]
    for position in range(start, stop):
        length = simd.square_root(load(piece.lengths, position * LANES))
        store(piece.lengths, position * LANES, length)
        for chunk in range(0, chunks, 4):
            packed = simd.pack_bytes(piece.sums, ((position - start) * chunks + chunk) * TILE, splat(127) / length)
            simd.scatter_tile(out, chunk // 4 * LANES, piece.places, position * LANES, simd.transposed(packed))
