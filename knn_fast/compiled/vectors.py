"""Helpers for writing LLVM vector code, and what the target CPU offers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import TypeAlias, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.registry import cpu_target
from numba.core.typing import Signature
from numba.extending import intrinsic

# The CPU that Numba compiles for, which NUMBA_CPU_NAME and NUMBA_CPU_FEATURES can change.
_TRIPLE, _CPU, _LISTED = cpu_target.target_context.codegen().magic_tuple()
_FEATURES = _LISTED.split(",")
NEON = _TRIPLE.startswith(("aarch64", "arm64"))
# LLVM lists no features on macOS, where the CPU's name stands for them.
NEON_DOT = NEON and ("+dotprod" in _FEATURES or _CPU.startswith("apple-m"))
WIDTH = 64 if "+avx512bw" in _FEATURES else 32 if "+avx2" in _FEATURES else 16  # bytes
VNNI = WIDTH == 64 and "+avx512vnni" in _FEATURES

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
F64 = ir.DoubleType()
Value: TypeAlias = ir.Value
Routine: TypeAlias = Callable[[tuple[object, ...]], int]  # emitted code, as a kernel calls it


class Emitter:
    """An IR builder with vector verbs. Other attributes are llvmlite's own."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def __getattr__(self, name: str) -> Callable[..., Value]:
        return getattr(self.builder, name)

    def at(self, pointer: Value, *offsets: Value | int) -> Value:
        """Move a pointer by the sum of the offsets, counted in elements."""
        for offset in offsets:
            pointer = self.gep(pointer, [I64(offset) if isinstance(offset, int) else offset])
        return pointer

    def read(self, pointer: Value, kind: ir.Type) -> Value:
        """Load a value of any type from an address of any alignment."""
        return self.load(self.bitcast(pointer, kind.as_pointer()), align=1)

    def write(self, pointer: Value, value: Value) -> None:
        """Store a value of any type at an address of any alignment."""
        self.store(value, self.bitcast(pointer, value.type.as_pointer()), align=1)

    def doubles(self, pointer: Value, lanes: int) -> Value:
        """Load uint8, float32 or float64 values as a float64 vector."""
        vector = self.read(pointer, ir.VectorType(pointer.type.pointee, lanes))
        wanted = ir.VectorType(F64, lanes)
        if vector.type.element == I8:
            return self.sitofp(self.zext(vector, ir.VectorType(I32, lanes)), wanted)
        return vector if vector.type == wanted else self.fpext(vector, wanted)

    def shuffle(self, a: Value, b: Value, lanes: Iterable[int]) -> Value:
        """Pick lanes from a followed by b."""
        picks = list(lanes)
        return self.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(picks)), picks))

    def splat(self, scalar: Value, lanes: int) -> Value:
        """Fill a vector with one value."""
        one = self.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, I32(0))
        return self.shuffle(one, one, [0] * lanes)

    def llvm(self, name: str, result: ir.Type, *args: Value) -> Value:
        """Call the LLVM intrinsic of that name."""
        kind = ir.FunctionType(result, [arg.type for arg in args])
        return self.call(cgutils.get_or_insert_function(self.module, kind, f"llvm.{name}"), args)

    def absolute(self, vector: Value) -> Value:
        """Drop the signs of a float64 vector."""
        return self.llvm(f"fabs.v{vector.type.count}f64", vector.type, vector)

    def larger(self, a: Value, b: Value) -> Value:
        """Take the larger of two floats, lane by lane."""
        return self.select(self.fcmp_ordered(">", a, b), a, b)

    def bits(self, flags: Value) -> Value:
        """Pack a vector of up to 64 booleans into an integer, lane 0 lowest."""
        packed = self.bitcast(flags, ir.IntType(flags.type.count))
        return self.zext(packed, I64) if flags.type.count < 64 else packed

    def variable(self, value: Value) -> Value:
        """Make a slot that holds `value`. LLVM keeps it in a register."""
        return cgutils.alloca_once_value(self.builder, value)

    def repeat(self, count: Value) -> AbstractContextManager[cgutils.Loop]:
        """Open a loop of `count` rounds, with `.index` and `.do_break()`."""
        return cgutils.for_range(self.builder, count)


def emitted(emit: Callable[..., Value | None]) -> Routine:
    """Turn emit(emitter, *arguments) into an inlined call that returns an int64.

    Kernels pass the arguments as one tuple. Arrays, which must be C-ordered, arrive
    as pointers to their first element, and integers as int64.
    """

    def typer(_: object, arguments: types.Tuple) -> tuple[Signature, Callable[..., Value]]:
        if any(isinstance(kind, types.Array) and kind.layout != "C" for kind in arguments.types):
            raise TypeError("emitted code needs C-ordered arrays")

        def generate(
            context: BaseContext, builder: ir.IRBuilder, _: Signature, packed: list[Value]
        ) -> Value:
            values = []
            for kind, value in zip(
                arguments.types, cgutils.unpack_tuple(builder, packed[0]), strict=True
            ):
                if isinstance(kind, types.Array):
                    value = context.make_array(kind)(context, builder, value).data
                elif isinstance(kind, types.Integer):
                    value = context.cast(builder, value, kind, types.int64)
                values.append(value)
            result = emit(Emitter(builder), *values)
            return I64(0) if result is None else result

        return types.int64(arguments), generate

    return cast(Routine, intrinsic(typer))


@emitted
def lowest_bit(e: Emitter, mask: Value) -> Value:
    """Return the position of the lowest set bit."""
    return e.cttz(mask, ir.IntType(1)(0))


@emitted
def prefetch(e: Emitter, values: Value, size: Value) -> None:
    """Start loading the first `size` bytes of an array into the cache."""
    start = e.bitcast(values, I8.as_pointer())
    with e.repeat(e.sdiv(e.add(size, I64(63)), I64(64))) as loop:
        line = e.at(start, e.mul(loop.index, I64(64)))
        e.llvm("prefetch.p0", ir.VoidType(), line, I32(0), I32(3), I32(1))
