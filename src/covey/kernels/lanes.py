"""Blocks of sixteen floats as one value inside compiled code.

Numba vectorises plain loops, but cannot keep a tile of sums in registers, which a matrix product
needs. LLVM maps this type to whatever the CPU has: AVX-512, AVX2, SSE or NEON.

Lanes take `+`, `-`, `*` and `/`, with each other or with numbers. `>` gives ones and zeros.
"""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
ONE_BLOCK = (0,)
BLOCK_FITS_A_REGISTER = "+avx512f" in (
    binding.get_host_cpu_features().flatten()
    if config.CPU_FEATURES is None
    else config.CPU_FEATURES
)
_BLOCK = ir.VectorType(ir.FloatType(), WIDTH)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, blocks: int) -> None:
        super().__init__(f"Lanes{blocks}")
        self.blocks = blocks


register_model(_Lanes)(
    lambda manager, kind: models.PrimitiveModel(
        manager, kind, ir.VectorType(ir.FloatType(), kind.blocks * WIDTH)
    )
)


def _pick(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    mask = ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
    return builder.shuffle_vector(first, second, mask)


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    array, index, offsets, *_ = arguments
    start = builder.gep(
        context.make_array(signature.args[0])(context, builder, array).data, [index]
    )
    return [builder.gep(start, [offset]) for offset in cgutils.unpack_tuple(builder, offsets)]


def _places(array: Any, offsets: Any) -> tuple[Any, ...]:
    return array, types.intp, types.UniTuple(types.intp, len(offsets))


def _take(_: Any, array: Any, index: Any, offsets: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature, arguments)
        return cgutils.pack_array(builder, [builder.load(address) for address in addresses])

    return types.UniTuple(array.dtype, len(offsets))(*_places(array, offsets)), emit


def _read(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        builder.load(builder.bitcast(address, _BLOCK.as_pointer()), align=4)
        for address in _addresses(context, builder, signature, arguments)
    ]


def _load(_: Any, array: Any, index: Any, offsets: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        blocks = _read(context, builder, signature, arguments)
        return _pick(builder, blocks[0], blocks[-1], range(len(blocks) * WIDTH))

    return _Lanes(len(offsets))(*_places(array, offsets)), emit


def _load_apart(_: Any, array: Any, index: Any, offsets: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.pack_array(builder, _read(context, builder, signature, arguments))

    return types.UniTuple(_Lanes(1), len(offsets))(*_places(array, offsets)), emit


def _store(_: Any, array: Any, index: Any, offsets: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for n, address in enumerate(_addresses(context, builder, signature, arguments)):
            block = _pick(builder, arguments[3], arguments[3], range(n * WIDTH, (n + 1) * WIDTH))
            builder.store(block, builder.bitcast(address, _BLOCK.as_pointer()), align=4)

    return types.none(*_places(array, offsets), lanes), emit


def _zeros(_: Any, offsets: Any) -> Any:
    kind = _Lanes(len(offsets))
    return kind(offsets), lambda context, *_: context.get_constant_null(kind)


def _zero_tile(_: Any, rows: Any, columns: Any) -> Any:
    kind = types.UniTuple(_Lanes(1), len(rows) * len(columns))
    return kind(rows, columns), lambda context, *_: context.get_constant_null(kind)


def _add_outer(_: Any, tile: Any, rows: Any, columns: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        times = context.get_function(operator.mul, tile.dtype(rows.dtype, columns.dtype))
        sums, *factors = (cgutils.unpack_tuple(builder, argument) for argument in arguments)
        products = (times(builder, pair) for pair in itertools.product(*factors))
        return cgutils.pack_array(builder, list(map(builder.fadd, sums, products)))

    return tile(tile, rows, columns), emit


def _store_tile(_: Any, array: Any, index: Any, rows: Any, columns: Any, tile: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        columns, blocks = (cgutils.unpack_tuple(builder, argument) for argument in arguments[3:])
        pairs = itertools.product(_addresses(context, builder, signature, arguments), columns)
        for (row, column), block in zip(pairs, blocks, strict=True):
            builder.store(
                block, builder.bitcast(builder.gep(row, [column]), _BLOCK.as_pointer()), align=4
            )

    return types.none(*_places(array, rows), types.UniTuple(types.intp, len(columns)), tile), emit


def _summed(builder: Any, tile: Any) -> Any:
    """A block whose first lanes hold the sum of each of the tile's."""
    blocks = cgutils.unpack_tuple(builder, tile)
    evens, odds = range(0, 2 * WIDTH, 2), range(1, 2 * WIDTH, 2)
    for _ in range(WIDTH.bit_length() - 1):  # each round halves the lanes that a sum is in
        blocks = [
            builder.fadd(_pick(builder, *pair, evens), _pick(builder, *pair, odds))
            for pair in zip(blocks[::2], blocks[1::2] or blocks, strict=True)
        ]
    return blocks[0]


def _totals(_: Any, tile: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block, lanes = _summed(builder, *arguments), map(ir.IntType(32), range(len(tile)))
        return cgutils.pack_array(builder, [builder.extract_element(block, n) for n in lanes])

    return types.UniTuple(types.float32, len(tile))(tile), emit


def _add_totals(_: Any, array: Any, index: Any, rows: Any, tile: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        block, size = _summed(builder, arguments[3]), len(tile) // len(rows)
        for n, address in enumerate(_addresses(context, builder, signature, arguments)):
            sums = _pick(builder, block, block, range(n * size, (n + 1) * size))
            run = builder.bitcast(address, sums.type.as_pointer())
            builder.store(builder.fadd(builder.load(run, align=4), sums), run, align=4)

    return types.none(*_places(array, rows), tile), emit


def _spaced(_: Any, first: Any, last: Any, step: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, last, step, _ = arguments
        counts = (builder.add(first, first.type(n)) for n in range(len(like)))
        kept = (builder.select(builder.icmp_signed("<", n, last), n, last) for n in counts)
        return cgutils.pack_array(builder, [builder.mul(n, step) for n in kept])

    return types.UniTuple(types.intp, len(like))(types.intp, types.intp, types.intp, like), emit


def _as_exponents(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [floats] = arguments
        bits = ir.VectorType(ir.IntType(32), floats.type.count)
        shifted = builder.shl(builder.bitcast(floats, bits), bits([23] * bits.count))
        return builder.bitcast(shifted, floats.type)

    return lanes(lanes), emit


take = intrinsic(_take)
"""take(array, index, offsets): the entry at `index` plus each offset, as a tuple. Unchecked."""
load = intrinsic(_load)
"""load(array, index, offsets): the same for whole blocks, one or two, as lanes."""
store = intrinsic(_store)
"""store(array, index, offsets, lanes)"""
zeros = intrinsic(_zeros)
"""zeros(offsets): as many as `load` would give."""
load_apart = intrinsic(_load_apart)
"""load_apart(array, index, offsets): any number of blocks, as a tuple."""
zero_tile = intrinsic(_zero_tile)
"""zero_tile(rows, columns): a tuple with a block of zeros for each pair from two tuples."""
add_outer = intrinsic(_add_outer)
"""add_outer(tile, rows, columns): the tile, with each pair's product added to its block."""
store_tile = intrinsic(_store_tile)
"""store_tile(array, index, rows, columns, tile): each block, at its pair of offsets."""
add_totals = intrinsic(_add_totals)
"""add_totals(array, index, rows, tile): add `totals` to the runs of entries at those offsets."""
totals = intrinsic(_totals)
"""totals(tile): the sum of each block's lanes, for 1, 2, 4, 8 or 16 blocks."""
spaced = intrinsic(_spaced)
"""spaced(first, last, step, like): `step * min(first + n, last)` for each n, as a tuple."""
as_exponents = intrinsic(_as_exponents)
"""as_exponents(lanes): the floats whose exponent fields are the lowest bits of these."""


def at_least(lanes: Any, low: float) -> Any:
    """`max`, for compiled code alone."""


def at_most(lanes: Any, high: float) -> Any:
    """`min`, likewise."""


def _define(operation: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    def result(left: Any, right: Any) -> _Lanes | None:
        return next((operand for operand in (left, right) if isinstance(operand, _Lanes)), None)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def as_lanes(value: Any, kind: Any) -> Any:
            if isinstance(kind, _Lanes):
                return value
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_BLOCK(None), number, ir.IntType(32)(0))
            return _pick(builder, first, first, [0] * signature.return_type.blocks * WIDTH)

        return emit(builder, *map(as_lanes, arguments, signature.args))

    type_callable(operation)(lambda _: result)
    for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(operation, *kinds)(lower)


for _operation, _emit in {
    operator.add: ir.IRBuilder.fadd,
    operator.iadd: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
    operator.gt: lambda code, x, y: code.uitofp(code.fcmp_ordered(">", x, y), x.type),
    at_least: lambda code, x, y: code.select(code.fcmp_ordered("<", x, y), y, x),
    at_most: lambda code, x, y: code.select(code.fcmp_ordered(">", x, y), y, x),
}.items():
    _define(_operation, _emit)
