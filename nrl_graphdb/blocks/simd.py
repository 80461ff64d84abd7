"""Vector registers and atomic counters for kernels, as portable LLVM instructions.

A *register* is LANES float32 numbers and has + - * /. A *tile* is a tuple of LANES registers. Operations address a
C-contiguous array by flat position and check no bounds. They exist only inside kernels, and are called without the
first parameter, `builder`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from nrl_graphdb.core.arrays import Array

# A tile must fit in the processor's registers. Numba keeps a separate cache for each set of features.
LANES = 16 if "+avx512f" in (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES) else 8
TILE = LANES * LANES
LINE = 16  # float32 numbers in a cache line

_I32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(_I32, LANES)


def aligned_zeros(*shape: int) -> Array:
    """A float32 array that starts on a cache line."""
    count = math.prod(shape)
    spare = np.zeros(count + LINE, dtype=np.float32)
    start = -spare.ctypes.data // 4 % LINE
    return spare[start : start + count].reshape(shape)


class RegisterType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Register")


register_model(RegisterType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
_REGISTER = RegisterType()
_TILE = types.UniTuple(_REGISTER, LANES)
_PLACE = (types.Array, types.int64)  # an array and a flat position in it


def _operation(result: Any, *parameters: Any, name: Any = None) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that emits instructions callable in kernels. It gets a place as one pointer, a tile as a list."""

    def define(emit: Callable[..., Any]) -> Any:
        class Typing(AbstractTemplate):  # type: ignore[misc]
            key = name or emit

            def generic(self, given: Any, keywords: Any) -> Any:
                if name and given != parameters:
                    return None
                return result(
                    *(own if kind is types.Array else kind for kind, own in zip(parameters, given, strict=True))
                )

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            arguments, pairs = [], zip(signature.args, values, strict=True)
            for kind, value in pairs:
                if isinstance(kind, types.Array):
                    value = builder.gep(context.make_array(kind)(context, builder, value).data, [next(pairs)[1]])
                arguments.append(cgutils.unpack_tuple(builder, value) if kind == _TILE else value)
            made = emit(builder, *arguments)
            if result == types.void:
                return context.get_dummy_value()
            return cgutils.pack_array(builder, made) if result == _TILE else made

        infer_global(Typing.key, types.Function(Typing))
        lower_builtin(name or emit, *parameters)(lower)
        return emit

    return define


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _shuffle(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(_INTEGERS, lanes))


def _every(number: float) -> Any:
    return ir.Constant(_INTEGERS if isinstance(number, int) else _FLOATS, [number] * LANES)


def _after(builder: Any, place: Any, items: int) -> Any:
    return builder.gep(place, [_I32(items)])


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _operation(_REGISTER, _REGISTER, _REGISTER, name=getattr(operator, _name))(getattr(ir.IRBuilder, _instruction))


@_operation(_REGISTER, types.float32)
def splat(builder: Any, number: Any) -> Any:
    """One number in every lane."""
    first = builder.insert_element(ir.Constant(ir.VectorType(number.type, LANES), None), number, _I32(0))
    return _shuffle(builder, first, first, [0] * LANES)


@_operation(_REGISTER, *_PLACE)
def load(builder: Any, place: Any) -> Any:
    return builder.load(builder.bitcast(place, _FLOATS.as_pointer()), align=4)


@_operation(types.void, *_PLACE, _REGISTER)
def store(builder: Any, place: Any, register: Any) -> None:
    builder.store(register, builder.bitcast(place, _FLOATS.as_pointer()), align=4)


@_operation(_REGISTER, _REGISTER)
def square_root(builder: Any, x: Any) -> Any:
    return _call(builder, f"llvm.sqrt.v{LANES}f32", _FLOATS, x)


@_operation(_REGISTER, _REGISTER, _REGISTER, _REGISTER)
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, a, b, c)


@_operation(_REGISTER, _REGISTER)
def sigmoid(builder: Any, x: Any) -> Any:
    """1 / (1 + exp(-x)) to within 0.0002, with exp(y) as the 64th power of a short series for exp(y / 64)."""
    for beyond, limit in ((">", 20.0), ("<", -20.0)):
        x = builder.select(builder.fcmp_ordered(beyond, x, _every(limit)), _every(limit), x)
    power = multiply_add(builder, multiply_add(builder, x, _every(0.5 / 64**2), _every(-1 / 64)), x, _every(1.0))
    for _ in range(6):
        power = builder.fmul(power, power)
    return builder.fdiv(_every(1.0), builder.fadd(_every(1.0), power))


@_operation(_TILE)
def zero_tile(builder: Any) -> Any:
    return [_every(0.0)] * LANES


@_operation(_TILE, *_PLACE)
def load_tile(builder: Any, place: Any) -> Any:
    return [load(builder, _after(builder, place, row * LANES)) for row in range(LANES)]


@_operation(types.void, *_PLACE, _TILE)
def store_tile(builder: Any, place: Any, tile: Any) -> None:
    for row, register in enumerate(tile):
        store(builder, _after(builder, place, row * LANES), register)


@_operation(_TILE, *_PLACE)
def splat_tile(builder: Any, place: Any) -> Any:
    """A register for each of LANES consecutive numbers."""
    return [splat(builder, builder.load(_after(builder, place, row))) for row in range(LANES)]


@_operation(_TILE, *_PLACE, *_PLACE)
def gather_tile(builder: Any, place: Any, distances: Any) -> Any:
    """Registers from the LANES consecutive int64 `distances` after a place."""
    return [load(builder, builder.gep(place, [builder.load(_after(builder, distances, row))])) for row in range(LANES)]


@_operation(types.void, *_PLACE, *_PLACE, _TILE)
def scatter_tile(builder: Any, place: Any, distances: Any, tile: Any) -> None:
    """The inverse of `gather_tile`."""
    for row, register in enumerate(tile):
        store(builder, builder.gep(place, [builder.load(_after(builder, distances, row))]), register)


@_operation(_TILE, *_PLACE, _REGISTER)
def pack_bytes(builder: Any, place: Any, factor: Any) -> Any:
    """Four consecutive tiles times `factor`, rounded to whole numbers within 127 of zero, as the bytes of one tile."""
    # Adding 1.5 * 2^23 leaves the nearest whole number in a float's lowest bits.
    rounder, packed = _every(1.5 * 2**23), []
    for row in range(LANES):
        word = _every(0)
        for byte in range(4):
            rounded = multiply_add(
                builder, load(builder, _after(builder, place, byte * TILE + row * LANES)), factor, rounder
            )
            lowest = builder.and_(builder.bitcast(rounded, _INTEGERS), _every(255))
            word = builder.or_(word, builder.shl(lowest, _every(8 * byte)))
        packed.append(builder.bitcast(word, _FLOATS))
    return packed


@_operation(_REGISTER, _REGISTER, types.int32)
def unpack_byte(builder: Any, packed: Any, byte: Any) -> Any:
    """One of the four registers that `pack_bytes` put into a register."""
    shift = splat(builder, builder.sub(_I32(24), builder.mul(byte, _I32(8))))
    return builder.sitofp(builder.ashr(builder.shl(builder.bitcast(packed, _INTEGERS), shift), _every(24)), _FLOATS)


@_operation(_TILE, _TILE)
def transposed(builder: Any, tile: Any) -> Any:
    for bit in (1 << power for power in range(LANES.bit_length() - 1)):
        low = [LANES + lane - bit if lane & bit else lane for lane in range(LANES)]
        high = [LANES + lane if lane & bit else lane + bit for lane in range(LANES)]
        tile = [
            _shuffle(builder, tile[row & ~bit], tile[row | bit], high if row & bit else low) for row in range(LANES)
        ]
    return tile


@_operation(_REGISTER, _REGISTER, _TILE, _TILE)
def add_products(builder: Any, total: Any, a: Any, b: Any) -> Any:
    """total + the sum of a[row] * b[row], in two chains so that one runs while the other waits."""
    chains = [multiply_add(builder, a[0], b[0], total), builder.fmul(a[1], b[1])]
    for row in range(2, LANES):
        chains[row % 2] = multiply_add(builder, a[row], b[row], chains[row % 2])
    return builder.fadd(*chains)


@_operation(_TILE, _TILE, _REGISTER, _TILE)
def add_scaled(builder: Any, total: Any, factor: Any, tile: Any) -> Any:
    """total[row] + factor * tile[row] for each row."""
    return [multiply_add(builder, factor, tile[row], total[row]) for row in range(LANES)]


def _prefetch(builder: Any, place: Any, writing: bool) -> None:
    address = builder.bitcast(place, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(int(writing)), _I32(3), _I32(1))


@_operation(types.void, *_PLACE)
def prefetch(builder: Any, place: Any) -> None:
    """Start loading a cache line. Any position is safe."""
    _prefetch(builder, place, writing=False)


@_operation(types.void, *_PLACE)
def prefetch_to_write(builder: Any, place: Any) -> None:
    """Start loading a cache line, and taking it away from other cores."""
    _prefetch(builder, place, writing=True)


@_operation(types.int64, *_PLACE)
def atomic_load(builder: Any, place: Any) -> Any:
    return builder.load_atomic(place, "acquire", 8)


@_operation(types.void, *_PLACE)
def atomic_increment(builder: Any, place: Any) -> None:
    builder.atomic_rmw("add", place, ir.IntType(64)(1), "acq_rel")


@_operation(types.boolean, *_PLACE, types.int64, types.int64)
def atomic_replace(builder: Any, place: Any, old: Any, new: Any) -> Any:
    """Put `new` in a place that still holds `old`, and tell whether it did."""
    return builder.extract_value(builder.cmpxchg(place, old, new, "acq_rel", "acquire"), 1)
