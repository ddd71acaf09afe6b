"""Ways to reach memory that numba lacks."""

from typing import Any

from numba import types
from numba.core.cgutils import ir
from numba.extending import intrinsic

AHEAD = 16  # look-ups, which is about as many as a core can wait for
CACHED_NODES = 200_000  # up to which an array by node is near at hand anyway


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Of `array[index]`, which need not exist, so that look-ups in a large array wait for memory side by side."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        held = context.make_array(array)(context, builder, arguments[0])
        offset = builder.mul(
            context.cast(builder, arguments[1], index, types.intp), builder.extract_value(held.strides, 0)
        )
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.inttoptr(builder.add(builder.ptrtoint(held.data, offset.type), offset), byte)
        hint = builder.module.declare_intrinsic(
            "llvm.prefetch", [byte], ir.FunctionType(ir.VoidType(), [byte, *[word] * 3])
        )
        builder.call(hint, [address, word(0), word(3), word(1)])  # to read, into every level of the data cache

    return types.void(array, index), generate


@intrinsic  # type: ignore[untyped-decorator]
def word_at(typing: Any, address: Any) -> Any:
    """The eight bytes at an address, which need not be aligned."""

    def load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], arguments[0].type.as_pointer()), align=1)

    return types.int64(types.int64), load
