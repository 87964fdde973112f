"""Machine operations that numba has no name for. They work in kernels only, on any processor."""

import sys
from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

CHUNK = 16
LETTERS = 32

_INT32 = ir.IntType(32)
_CHUNK = ir.VectorType(_INT32, CHUNK)
_BYTES = ir.VectorType(ir.IntType(8), CHUNK)
_NEVER_ZERO = ir.IntType(1)(1)


def _on_int64(emit: Callable[..., Any]) -> Callable[[int], int]:
    def typer(_context: Any, _value: Any) -> Any:
        return numba.int64(numba.int64), lambda _c, builder, _s, args: emit(builder, args[0])

    return cast(Callable[[int], int], intrinsic(typer))


popcount = _on_int64(lambda builder, value: builder.ctpop(value))
lowest_bit = _on_int64(lambda builder, value: builder.cttz(value, _NEVER_ZERO))
highest_bit = _on_int64(lambda builder, value: builder.sub(value.type(63), builder.ctlz(value, _NEVER_ZERO)))


def _operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(typer))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _repeated(builder: Any, vector_type: Any, value: Any) -> Any:
    first = builder.insert_element(vector_type(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, vector_type.count)(None))


@_operation
def fetch_and_increment(_context: Any, array: Any, _index: Any) -> Any:
    """Returns `array[index]` and adds one to it, atomically."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.atomic_rmw(
            "add", _address(context, builder, array, *args), args[1].type(1), "monotonic"
        )

    return numba.int64(array, numba.int64), emit


def _prefetcher(to_write: bool) -> Callable[..., Any]:
    def typer(_context: Any, array: Any, _index: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
            address = builder.bitcast(_address(context, builder, array, *args), cgutils.voidptr_t)
            shape = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
            function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
            keep_in_all_caches, data = _INT32(3), _INT32(1)
            builder.call(function, [address, _INT32(int(to_write)), keep_in_all_caches, data])

        return numba.void(array, numba.int64), emit

    return _operation(typer)


# `prefetch(array, index)` starts loading `array[index]` into the cache. The index may be out of bounds.
# To write it, a core must also take it from the others that have read it.
prefetch, prefetch_to_write = map(_prefetcher, (False, True))


@_operation
def copy_chunk(_context: Any, target: Any, _to: Any, source: Any, _start: Any) -> Any:
    """`target[to:to + CHUNK] = source[start:start + CHUNK]` on int32 arrays, as one vector move."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        write = builder.bitcast(_address(context, builder, target, *args[:2]), _CHUNK.as_pointer())
        read = builder.bitcast(_address(context, builder, source, *args[2:]), _CHUNK.as_pointer())
        builder.store(builder.load(read, align=4), write, align=4)

    return numba.void(target, numba.int64, source, numba.int64), emit


@_operation
def add_chunk(_context: Any, target: Any, _to: Any, source: Any, _start: Any, _value: Any) -> Any:
    """`target[to:to + CHUNK] = source[start:start + CHUNK] + value` on int32 arrays, in one vector."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        write = builder.bitcast(_address(context, builder, target, *args[:2]), _CHUNK.as_pointer())
        read = builder.bitcast(_address(context, builder, source, *args[2:4]), _CHUNK.as_pointer())
        sums = builder.add(builder.load(read, align=4), _repeated(builder, _CHUNK, args[4]))
        builder.store(sums, write, align=4)

    return numba.void(target, numba.int64, source, numba.int64, numba.int32), emit


@_operation
def fill_chunk(_context: Any, target: Any, _to: Any, _value: Any) -> Any:
    """`target[to:to + CHUNK] = value` on an int32 array, as one vector move."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        write = builder.bitcast(_address(context, builder, target, *args[:2]), _CHUNK.as_pointer())
        builder.store(_repeated(builder, _CHUNK, args[2]), write, align=4)

    return numba.void(target, numba.int64, numba.int32), emit


def _comparer(operator: str) -> Callable[..., Any]:
    def typer(_context: Any, text: Any, _start: Any, _byte: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            address = builder.bitcast(_address(context, builder, text, *args[:2]), _BYTES.as_pointer())
            chunk = builder.load(address, align=1)
            if sys.byteorder == "big":
                chunk = builder.shuffle_vector(chunk, chunk, _CHUNK(list(reversed(range(CHUNK)))))
            bits = builder.icmp_unsigned(operator, chunk, _repeated(builder, _BYTES, args[2]))
            return builder.zext(builder.bitcast(bits, ir.IntType(CHUNK)), args[1].type)

        return numba.int64(text, numba.int64, numba.uint8), emit

    return _operation(typer)


# Bit i of `bytes_equal(text, start, byte)` says whether `text[start + i] == byte`, for i below CHUNK.
bytes_equal, bytes_below = map(_comparer, ("==", "<"))


@_operation
def letters_equal(_context: Any, letters: Any, _start: Any, _letter: Any) -> Any:
    """Bit i says whether `letters[start + i] == letter`, for i below LETTERS, on a uint16 array."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        vector, lanes = ir.VectorType(ir.IntType(16), LETTERS), ir.VectorType(_INT32, LETTERS)
        address = builder.bitcast(_address(context, builder, letters, *args[:2]), vector.as_pointer())
        chunk = builder.load(address, align=2)
        if sys.byteorder == "big":
            chunk = builder.shuffle_vector(chunk, chunk, lanes(list(reversed(range(LETTERS)))))
        bits = builder.icmp_unsigned("==", chunk, _repeated(builder, vector, args[2]))
        return builder.zext(builder.bitcast(bits, ir.IntType(LETTERS)), args[1].type)

    return numba.int64(letters, numba.int64, numba.uint16), emit


def _little_endian(builder: Any, value: Any) -> Any:
    return value if sys.byteorder == "little" or value.type.width == 8 else builder.bswap(value)


def _loader(bits: int) -> Callable[..., Any]:
    def typer(_context: Any, text: Any, _start: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            address = builder.bitcast(_address(context, builder, text, *args), ir.IntType(bits).as_pointer())
            return builder.zext(_little_endian(builder, builder.load(address, align=1)), args[1].type)

        return numba.int64(text, numba.int64), emit

    return _operation(typer)


def _storer(bits: int) -> Callable[..., Any]:
    def typer(_context: Any, text: Any, _start: Any, _value: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
            value = _little_endian(builder, builder.trunc(args[2], ir.IntType(bits)))
            address = builder.bitcast(_address(context, builder, text, *args[:2]), value.type.as_pointer())
            builder.store(value, address, align=1)

        return numba.void(text, numba.int64, numba.int64), emit

    return _operation(typer)


# `load_word(text, start)` reads the eight bytes at `text[start]` as a little-endian integer, and so on.
load_8, load_16, load_32, load_word = map(_loader, (8, 16, 32, 64))
store_8, store_16, store_32, store_word = map(_storer, (8, 16, 32, 64))
