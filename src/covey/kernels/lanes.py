"""Blocks of sixteen floats as one value inside compiled code.

Numba vectorises plain loops, but cannot keep a tile of sums in registers, which a matrix product
needs. LLVM maps this type to whatever the CPU has: AVX-512, AVX2, SSE or NEON.

Lanes take `+`, `-`, `*` and `/`, with each other or with numbers. `>` gives ones and zeros.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
ONE_BLOCK = (0,)
BLOCK_FITS_A_REGISTER = bool(binding.get_host_cpu_features().get("avx512f"))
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


def _load(_: Any, array: Any, index: Any, offsets: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        blocks = [
            builder.load(builder.bitcast(address, _BLOCK.as_pointer()), align=4)
            for address in _addresses(context, builder, signature, arguments)
        ]
        return _pick(builder, blocks[0], blocks[-1], range(len(blocks) * WIDTH))

    return _Lanes(len(offsets))(*_places(array, offsets)), emit


def _store(_: Any, array: Any, index: Any, offsets: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for n, address in enumerate(_addresses(context, builder, signature, arguments)):
            block = _pick(builder, arguments[3], arguments[3], range(n * WIDTH, (n + 1) * WIDTH))
            builder.store(block, builder.bitcast(address, _BLOCK.as_pointer()), align=4)

    return types.none(*_places(array, offsets), lanes), emit


def _zeros(_: Any, offsets: Any) -> Any:
    kind = _Lanes(len(offsets))
    return kind(offsets), lambda context, *_: context.get_constant_null(kind)


take = intrinsic(_take)
"""take(array, index, offsets): the entry at `index` plus each offset, as a tuple. Unchecked."""
load = intrinsic(_load)
"""load(array, index, offsets): the same for whole blocks, one or two, as lanes."""
store = intrinsic(_store)
"""store(array, index, offsets, lanes)"""
zeros = intrinsic(_zeros)
"""zeros(offsets): as many as `load` would give."""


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
