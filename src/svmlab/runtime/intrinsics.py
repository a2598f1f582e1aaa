"""Two things that compiled Python cannot say, written as LLVM instructions for any processor."""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

PANEL_BYTES = 256
"""A panel's row fills half of AVX2's registers, and gives AVX-512 four sums to overlap."""


def _prefetch(typing: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        for_reading, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, for_reading, to_keep, as_data])

    return numba.void(array, position), generate


prefetch: Callable[[Any, Any], None] = intrinsic(cast(Any, _prefetch))
"""In compiled code, start to load an array's cache line at a flat position. It never faults."""


def _combine_rows(
    typing: Any, panel: Any, rows: Any, weights: Any, start: Any, stop: Any, out: Any, at: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def address(argument: int, position: Any) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, values[argument])
            return builder.gep(array.data, [position])

        size = panel.dtype.bitwidth // 8
        row = ir.VectorType(context.get_data_type(panel.dtype), PANEL_BYTES // size)
        total, one = cgutils.alloca_once(builder, row), cgutils.intp_t(1)
        builder.store(row(None), total)
        with cgutils.for_range_slice(builder, values[3], values[4], one) as (k, _):
            index = builder.zext(builder.load(address(1, k)), cgutils.intp_t)
            first = address(0, builder.mul(index, cgutils.intp_t(row.count)))
            own = builder.load(builder.bitcast(first, row.as_pointer()), align=size)
            weight = builder.insert_element(row(None), builder.load(address(2, k)), one.type(0))
            everywhere = ir.VectorType(cgutils.int32_t, row.count)(None)
            product = builder.fmul(own, builder.shuffle_vector(weight, weight, everywhere))
            builder.store(builder.fadd(builder.load(total), product), total)
        target = builder.bitcast(address(5, values[6]), row.as_pointer())
        builder.store(builder.load(total), target, align=size)

    return numba.void(panel, rows, weights, numba.intp, numba.intp, out, numba.intp), generate


combine_rows: Callable[..., None] = intrinsic(cast(Any, _combine_rows))
"""In compiled code, write `weights[start:stop] @ panel[rows[start:stop]]` at `out.flat[at]`.

The sum stays in registers, where a plain loop would load and store it for each row that it adds.
The arrays are contiguous, `rows` is of uint32, and a row of the panel has `PANEL_BYTES`.
"""
