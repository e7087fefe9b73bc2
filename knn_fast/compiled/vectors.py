"""Helpers for writing LLVM vector code, and what the target CPU offers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeAlias, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.registry import cpu_target
from numba.core.typing import Signature
from numba.cpython.unsafe import numbers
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
ZERO = I64(0)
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

    def read(self, kind: ir.Type, pointer: Value, *offsets: Value | int) -> Value:
        """Load a value of any type from an address of any alignment."""
        return self.load(self.bitcast(self.at(pointer, *offsets), kind.as_pointer()), align=1)

    def write(self, value: Value, pointer: Value, *offsets: Value | int) -> None:
        """Store a value of any type at an address of any alignment."""
        self.store(
            value, self.bitcast(self.at(pointer, *offsets), value.type.as_pointer()), align=1
        )

    def doubles(self, lanes: int, pointer: Value, offset: Value) -> Value:
        """Load uint8, float32 or float64 values as a float64 vector."""
        vector = self.read(ir.VectorType(pointer.type.pointee, lanes), pointer, offset)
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

    def mark_gap(self, gap: Value) -> Value:
        """Turn a float64 vector of differences into 0 where they are 0, and 1 elsewhere."""
        zeros, ones = gap.type(None), gap.type([1.0] * gap.type.count)
        return self.select(self.fcmp_ordered("==", gap, zeros), zeros, ones)

    def add_gap(self, p: float, total: Value, gap: Value) -> Value:
        """Take one more feature's difference into a float64 vector of distances."""
        if p == 2:
            return self.fadd(total, self.fmul(gap, gap))
        gap = self.llvm(f"fabs.v{gap.type.count}f64", gap.type, gap)
        if p == 1:
            return self.fadd(total, gap)
        return self.select(self.fcmp_ordered(">", gap, total), gap, total)

    def variable(self, kind: ir.Type) -> Value:
        """Make a slot that holds zeros. LLVM keeps it in a register."""
        return cgutils.alloca_once_value(self.builder, kind(None))

    @contextmanager
    def loop(self, stop: Value, step: int = 1, start: Value = ZERO) -> Iterator[Value]:
        """Open a loop over range(start, stop, step), and give its index."""
        with cgutils.for_range_slice(self.builder, start, stop, I64(step)) as (index, _):
            yield index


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
            return ZERO if result is None else result

        return types.int64(arguments), generate

    return cast(Routine, intrinsic(typer))


trailing_zeros = cast(Callable[[int], int], numbers.trailing_zeros)


@emitted
def prefetch(e: Emitter, values: Value, size: Value) -> None:
    """Start loading the first `size` bytes of an array into the cache."""
    start = e.bitcast(values, I8.as_pointer())
    with e.loop(size, 64) as line:
        e.llvm("prefetch.p0", ir.VoidType(), e.at(start, line), I32(0), I32(3), I32(1))
