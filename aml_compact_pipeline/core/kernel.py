"""How kernels are compiled."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from aml_compact_pipeline.core.console import warn


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """`njit`, with numba's cache wherever a folder for it can be written."""
    options["no_cfunc_wrapper"] = True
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
# Only a kernel may call these two. They are saved within their callers, and have no entry from Python,
# which would take longer to compile than they do.
_UNWRAPPED: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
inner: Any = njit(**_UNWRAPPED)
# For helpers in inner loops, where a call would copy every array's descriptor.
inlined: Any = njit(forceinline=True, **_UNWRAPPED)

# A sweep mostly waits for the state of accounts that it meets at random, but knows them this far ahead.
_AHEAD = 12
# Written in LLVM's terms, since a Python function would be compiled again for each type of array.
_intrinsic: Any = intrinsic


@_intrinsic
def prefetch_row(_: Any, state: types.Array, row: types.Integer) -> Any:
    """Ask the processor to cache `state[row]`. A hint, which changes no result."""

    def generate(context: Any, builder: ir.IRBuilder, _: Any, given: Any) -> None:
        view = context.make_array(state)(context, builder, given[0])
        _hint(builder, view, context.cast(builder, given[1], row, types.intp))

    return types.void(state, row), generate


@_intrinsic
def prefetch(_: Any, state: types.Array, key: types.Array, position: Any, step: Any) -> Any:
    """Fetch the `state` of the `key` that a sweep from `position`, by `step`, will soon reach."""

    def generate(context: Any, builder: ir.IRBuilder, _: Any, given: Any) -> None:
        view = context.make_array(state)(context, builder, given[0])
        keys = context.make_array(key)(context, builder, given[1])
        ahead = builder.add(given[2], builder.mul(given[3], given[3].type(_AHEAD)))
        # Unsigned, a place before the start is past the end.
        with builder.if_then(builder.icmp_unsigned("<", ahead, keys.nitems), likely=True):
            row = builder.load(cgutils.get_item_pointer(context, builder, key, keys, [ahead]))
            _hint(builder, view, context.cast(builder, row, key.dtype, types.intp))

    return types.void(state, key, types.intp, types.intp), generate


def _hint(builder: ir.IRBuilder, view: Any, row: ir.Value) -> None:
    """Both ends of the row, which may lie in two lines of the cache."""
    stride = builder.extract_value(view.strides, 0)
    offset = builder.mul(row, stride)
    pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
    hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
    for byte in (offset, builder.add(offset, builder.sub(stride, stride.type(1)))):
        address = builder.gep(builder.bitcast(view.data, pointer), [byte])
        builder.call(hint, [address, flag(0), flag(3), flag(1)])  # to read, to keep, as data
