"""How kernels are compiled."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from aml_compact_pipeline.core.console import warn


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """`njit`, with numba's cache wherever a folder for it can be written."""
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError as error:
        if "no locator available" not in str(error):
            raise
        _warn_of_no_cache()
        return njit(**options)(function)


@cache
def _warn_of_no_cache() -> None:
    warn(
        "The package's folder and your home are both read-only, so every run compiles its kernels again. "
        "Set NUMBA_CACHE_DIR to a folder that you can write."
    )


# Kernels release the GIL and run on a plain thread pool, so numba starts no OpenMP or TBB runtime beside
# the boosters'. They allocate nothing, which lets `_nrt=False` drop the atomic reference counts that
# threads would contend for. There is no fastmath, since results must agree bit for bit.
#
# numba's cache watches only a kernel's own file: after editing a kernel that another file calls,
# delete this package's __pycache__.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
kernel: Any = partial(compiled, nogil=True, **_OPTIONS)
# For helpers in inner loops, where a call would copy every array's descriptor.
inlined: Any = partial(compiled, forceinline=True, **_OPTIONS)

# A sweep mostly waits for the state of accounts that it meets at random, but knows them this far ahead.
_AHEAD = 12


@intrinsic
def _hint(_: Any, array: types.Array, index: types.Integer) -> Any:
    """Ask the processor to cache both ends of `array[index]`. A hint, which changes no result."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        view = context.make_array(array)(context, builder, arguments[0])
        stride = builder.extract_value(view.strides, 0)
        offset = builder.mul(context.cast(builder, arguments[1], index, types.intp), stride)
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for byte in (offset, builder.add(offset, builder.sub(stride, stride.type(1)))):
            address = builder.gep(builder.bitcast(view.data, pointer), [byte])
            builder.call(hint, [address, flag(0), flag(3), flag(1)])  # to read, to keep, as data

    return types.void(array, index), generate


@inlined
def prefetch_row(state: np.ndarray, row: int) -> None:
    _hint(state, row)  # type: ignore[call-arg, arg-type]


@inlined
def prefetch(state: np.ndarray, key: np.ndarray, position: int, step: int) -> None:
    """Fetch the `state` of the `key` that a sweep from `position`, by `step`, will soon reach."""
    ahead = position + step * _AHEAD
    if 0 <= ahead < len(key):
        prefetch_row(state, key[ahead])
