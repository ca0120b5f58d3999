"""A tile of sums, several rows by several pixels, that stays in vector registers while products are added to it.

numba's own loops would keep the sums in memory and take two to four times as long, so the tile's operations are written
for LLVM directly. They index float32 arrays as if these were flat, and check no bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

TILE_ROWS = 8
TILE_PIXELS = 16 if "+avx512f" in get_host_cpu_features() else 8  # one register; no result depends on it


class _TileType(types.Type):
    """A tile, as numba knows it."""


_operation: Any = intrinsic  # whose type hints do not know that numba supplies the first argument
_TILE = _TileType("tile")
_PIXELS = ir.VectorType(ir.FloatType(), TILE_PIXELS)
_REGISTERS = ir.ArrayType(_PIXELS, TILE_ROWS)
register_model(_TileType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _REGISTERS))


@_operation
def tile_of(_: Any, numbers: Any, first: Any) -> Any:
    """Each row filled with the next of the numbers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = _address(context, builder, numbers, *arguments)
        return _as_tile(builder, _each_at_every_pixel(builder, start))

    return _TILE(numbers, types.intp), emit


@_operation
def plus_products(_: Any, tile: Any, weights: Any, first: Any, inputs: Any, at: Any, stride: Any) -> Any:
    """The tile, plus in each row the next of the weights times one run of inputs, taken at a stride of 1 or 2."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factors = _each_at_every_pixel(builder, _address(context, builder, weights, *arguments[1:3]))
        start = _address(context, builder, inputs, *arguments[3:5])
        with builder.if_else(builder.icmp_signed("==", arguments[5], arguments[5].type(1))) as (dense, sparse):
            with dense:
                every = _run(builder, start, 1), builder.block
            with sparse:
                second = _run(builder, start, 2), builder.block
        values = builder.phi(_PIXELS)
        values.add_incoming(*every)
        values.add_incoming(*second)
        products = (builder.fmul(factor, values, flags=["contract"]) for factor in factors)
        sums = zip(_rows(builder, arguments[0]), products, strict=True)
        return _as_tile(builder, [builder.fadd(*pair, flags=["contract"]) for pair in sums])

    return _TILE(_TILE, weights, types.intp, inputs, types.intp, types.intp), emit


@_operation
def rectified(_: Any, tile: Any) -> Any:
    """With zero for each sum that is negative."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero, rows = _PIXELS(None), _rows(builder, arguments[0])
        return _as_tile(builder, [builder.select(builder.fcmp_ordered(">", sums, zero), sums, zero) for sums in rows])

    return _TILE(_TILE), emit


@_operation
def store(_: Any, tile: Any, outputs: Any, at: Any, pitch: Any) -> Any:
    """Write each row `pitch` after the last."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, outputs, *arguments[1:3])
        for sums in _rows(builder, arguments[0]):
            builder.store(sums, builder.bitcast(address, _PIXELS.as_pointer()), align=4)
            address = builder.gep(address, [arguments[3]])

    return types.void(_TILE, outputs, types.intp, types.intp), emit


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


def _picked(builder: Any, vector: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(places))(places))


def _run(builder: Any, start: Any, stride: int) -> Any:
    """A value for each of the tile's pixels, from every `stride` in memory."""
    span = ir.VectorType(ir.FloatType(), stride * TILE_PIXELS)
    loaded = builder.load(builder.bitcast(start, span.as_pointer()), align=4)
    return _picked(builder, loaded, list(range(0, span.count, stride)))


def _each_at_every_pixel(builder: Any, start: Any) -> list[Any]:
    """For each row, the next number in memory."""
    index = ir.IntType(32)
    numbers = (builder.load(builder.gep(start, [index(i)])) for i in range(TILE_ROWS))
    return [
        _picked(builder, builder.insert_element(_PIXELS(None), one, index(0)), [0] * TILE_PIXELS) for one in numbers
    ]


def _rows(builder: Any, tile: Any) -> list[Any]:
    return [builder.extract_value(tile, i) for i in range(TILE_ROWS)]


def _as_tile(builder: Any, rows: list[Any]) -> Any:
    tile = _REGISTERS(None)
    for i, sums in enumerate(rows):
        tile = builder.insert_value(tile, sums, i)
    return tile
