"""Reading pickles of plain data and NumPy arrays, as the course's weights and CIFAR-10 are saved.

`pickle.Unpickler` is not used, even restricted: a dozen bytes make it allocate gigabytes for its
memo, a deeply nested dictionary key overflows its stack, and NumPy's `__setstate__` trusts what it
is given. Here `pickletools` splits the file into instructions, and only those that build data are
followed. Nothing that a file names is ever imported or called.
"""

import pickletools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.errors import BadValueError

_MAX_INSTRUCTIONS = 500_000  # a CIFAR-10 batch has about 30,000; each may cost 200 bytes
_MAX_GROWTH = 4  # how many times the file's size its copies and shared references may add up to

_LITERALS = frozenset(
    {"INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "FLOAT", "BINFLOAT", "NONE"}
    | {"STRING", "BINSTRING", "SHORT_BINSTRING"}  # Python 2's, which arrive as Latin-1 text
    | {"UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"}
    | {"BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8"}
)
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_NUMPY_MODULE = re.compile(r"numpy(\._?core\.(multiarray|_multiarray_umath|numeric))?")
_NUMPY_NAMES = {"ndarray", "dtype", "_reconstruct", "_frombuffer", "scalar"}
_OTHER_NAMES = {("_codecs", "encode"), ("__builtin__", "bytes"), ("collections", "OrderedDict")}
_PLAIN_DTYPE = re.compile(r"b1|[iu][1248]|f[248]|O[48]")


def load_pickle(content: bytes) -> object:
    """Dicts, lists, tuples, numbers, text, bytes and numeric arrays; else a `BadValueError`.

    Python 2's strings come back as text, and arrays may be read-only. The 0-d object array that
    `np.save` wraps around a dict comes back as the dict.
    """
    machine = _Machine(allowance=_MAX_GROWTH * len(content) + 2**20)
    try:
        for count, (opcode, argument, _) in enumerate(pickletools.genops(content)):
            if count > _MAX_INSTRUCTIONS:
                raise _refused(f"more than {_MAX_INSTRUCTIONS:,} separate values")
            machine.follow(opcode.name, argument)
        [result] = machine.stack
    except (ValueError, TypeError, LookupError, OverflowError, DeprecationWarning) as error:
        raise BadValueError("The pickle is truncated or damaged.") from error
    return result


@dataclass(frozen=True)
class _Global:
    name: str


@dataclass
class _Unbuilt:
    """An array or a dtype. A pickle memoises these first, and gives their state afterwards."""

    build: Callable[[Any], object]
    built: object = None


class _Machine:
    def __init__(self, allowance: int) -> None:
        self.stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}
        self._allowance = allowance  # bytes

    def follow(self, instruction: str, argument: Any) -> None:
        stack = self.stack
        match instruction:
            case _ if instruction in _LITERALS:
                stack.append(argument)
            case "PUT" | "BINPUT" | "LONG_BINPUT":
                self._memo[_small(argument)] = stack[-1]
            case "MEMOIZE":
                self._memo[len(self._memo)] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(self._shared(self._memo[argument]))
            case "MARK":
                self._marks.append(len(stack))
            case "NEWTRUE" | "NEWFALSE":
                stack.append(instruction == "NEWTRUE")
            case _ if instruction in _TUPLE_SIZES:
                stack.append(tuple(self._last(_TUPLE_SIZES[instruction])))
            case "TUPLE":
                stack.append(tuple(self._marked()))
            case "EMPTY_LIST" | "LIST":
                stack.append(self._marked() if instruction == "LIST" else [])
            case "APPEND" | "APPENDS":
                items = self._marked() if instruction == "APPENDS" else self._last(1)
                list.extend(stack[-1], items)
            case "EMPTY_DICT" | "DICT":
                stack.append(dict(_pairs(self._marked() if instruction == "DICT" else [])))
            case "SETITEM" | "SETITEMS":
                items = self._marked() if instruction == "SETITEMS" else self._last(2)
                dict.update(stack[-1], _pairs(items))
            case "GLOBAL":
                stack.append(_allowed(*argument.split(" ")))
            case "STACK_GLOBAL":
                stack.append(_allowed(*self._last(2)))
            case "REDUCE":
                stack.append(self._call(*self._last(2)))
            case "BUILD":
                target, state = self._last(2)
                if not isinstance(target, _Unbuilt):
                    raise TypeError("only arrays and dtypes have state")
                target.built = target.build(state)
                stack.append(target.built)
            case "PROTO" | "FRAME" | "STOP" | "READONLY_BUFFER":
                pass
            case _:
                raise _refused(f"the instruction {instruction}")

    def _last(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def _marked(self) -> list[Any]:
        return self._last(len(self.stack) - self._marks.pop())

    def _shared(self, value: Any) -> Any:
        """A second reference costs what a copy would, since whoever reads the result may copy."""
        if isinstance(value, _Unbuilt):
            value = value.built
        if isinstance(value, list | dict | tuple):
            if not isinstance(value, tuple) or any(type(item) is not int for item in value):
                raise _refused("a container that appears twice or holds itself")
            self._spend(8 * len(value))
        elif isinstance(value, np.ndarray):
            self._spend(value.nbytes)
        elif isinstance(value, str | bytes | bytearray):
            self._spend(len(value))
        return value

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise _refused("references that add up to far more than its size")

    def _call(self, function: object, arguments: object) -> object:
        match function, arguments:
            case _Global("_reconstruct"), (_Global("ndarray"), _, _):
                return _Unbuilt(_array_from_state)
            case _Global("dtype"), (str(code), _, _):
                if not _PLAIN_DTYPE.fullmatch(code):
                    raise _refused(f"an array of type {code[:20]!r}")
                return _Unbuilt(lambda state: _dtype_from_state(code, state))
            case _Global("_frombuffer"), (values, dtype, shape, "C" | "F" as order):
                return _array(values, dtype, shape, fortran=order == "F")
            case _Global("_frombuffer"), (values, dtype, shape, "K", tuple(axes)):
                return _array(values, dtype, shape, fortran=False).transpose(axes)
            case _Global("scalar"), (dtype, values):
                return _array(values, dtype, (), fortran=False).item()
            case _Global("encode"), (str(text), "latin1"):
                return text.encode("latin-1")
            case _Global("bytes"), ():
                return b""
            case _Global("OrderedDict"), ():
                return {}
        raise TypeError("not a call that NumPy or Python would have written")


def _allowed(module: object, name: object) -> _Global:
    if not (isinstance(module, str) and isinstance(name, str)):
        raise TypeError("a global is named by text")
    if (module, name) in _OTHER_NAMES or (_NUMPY_MODULE.fullmatch(module) and name in _NUMPY_NAMES):
        return _Global(name)
    raise _refused(f"a reference to {f'{module}.{name}'[:80]!r}")


def _small(number: int) -> int:
    """Large integers can be chosen to collide, which makes a dictionary quadratic."""
    if abs(number) >= 2**32:
        raise ValueError("too large for a key")
    return number


def _pairs(items: list[Any]) -> Iterable[tuple[object, object]]:
    for key, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key, str | bytes | int):
            raise _refused("a dictionary key that is neither text nor a whole number")
        yield _small(key) if isinstance(key, int) else key, value


def _dtype_from_state(code: str, state: object) -> np.dtype[Any]:
    match state:
        case (_, "<" | ">" | "|" | "=" as byte_order, *_):
            return np.dtype(object if code.startswith("O") else f"{byte_order}{code}")
    raise TypeError("not a dtype's state")


def _array_from_state(state: object) -> object:
    match state:
        case (_, (), np.dtype(kind="O"), _, [only]):
            return only
        case (_, shape, dtype, int(fortran), values):
            return _array(values, dtype, shape, fortran=bool(fortran))
    raise TypeError("not an array's state")


def _array(values: object, dtype: object, shape: object, *, fortran: bool) -> NDArray[Any]:
    if isinstance(dtype, np.dtype) and dtype.hasobject:
        raise _refused("an array of Python objects")
    if isinstance(values, str):
        values = values.encode("latin-1")
    if not (
        isinstance(values, bytes | bytearray)
        and isinstance(dtype, np.dtype)
        and isinstance(shape, tuple)
        and all(type(size) is int and size >= 0 for size in shape)
    ):
        raise TypeError("not an array's values, type and shape")
    return np.frombuffer(values, dtype).reshape(shape, order="F" if fortran else "C")


def _refused(what: str) -> BadValueError:
    return BadValueError(f"The pickle has {what}. Only plain data and numeric arrays are read.")
