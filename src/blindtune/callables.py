"""A user's Python function as bytes for other processes, and as digests that tell when it has changed."""

import functools
import inspect
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import joblib

from blindtune.errors import InputError

INSTALLED = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]


def function_name(function: Callable[..., Any]) -> str:
    inner = function.func if isinstance(function, functools.partial) else function
    return getattr(inner, "__name__", type(inner).__name__).strip("<>")


def pack_function(function: Callable[..., Any]) -> bytes:
    """A function of a notebook or a script travels whole, with what it uses. One of a module travels by name."""
    try:
        return cloudpickle.dumps(function)
    except Exception as error:  # noqa: BLE001  (an object may refuse to be pickled in any way)
        raise InputError(
            f"{function_name(function)} cannot be sent to a worker process: {error}. "
            "Open connections, locks and files inside the function."
        ) from None


def unpack_function(packed: bytes) -> Callable[..., Any]:
    try:
        return cloudpickle.loads(packed)
    except Exception as error:  # noqa: BLE001  (loading imports the user's modules)
        raise InputError(f"The function cannot be loaded: {error!r}. Make its modules importable here.") from None


def function_digests(function: Callable[..., Any]) -> dict[str, str]:
    """Of its code and of each value that it uses, through the user's other functions and classes.

    The pickle will not do: it holds line numbers and a notebook cell's file name, and of a module's function only the
    name. Files that the function reads, and installed libraries, are out of sight.
    """
    name, seen = function_name(function), dict[int, object]()
    used = _values_used(function) if isinstance(function, FunctionType) else {}
    digests = {
        f"{key}, which {name} uses,": _digest(_outline(value, {id(function): function})) for key, value in used.items()
    }
    seen |= {id(value): value for value in used.values()}
    return {f"the function {name}": _digest(_outline(function, seen))} | digests


def _digest(value: object) -> str:
    return str(joblib.hash(value))


def _outline(value: Any, seen: dict[int, object]) -> object:
    """Plain data that stands for a value. `seen` ends cycles, and holds its objects so that no id is used twice."""
    if value is None or isinstance(value, str | bytes | int | float):
        return repr(value)
    if id(value) in seen:
        return "seen before"
    if not isinstance(value, tuple | frozenset | CodeType):  # Python shares equal constants or not, as it likes
        seen[id(value)] = value
    if (parts := _parts(value)) is not None:
        return [_outline(part, seen) for part in parts]
    if isinstance(value, ModuleType | FunctionType | type):
        return value.__name__
    try:
        return _digest(value)
    except Exception:  # noqa: BLE001  (such as a lock in the function's module, which never has to travel)
        return type(value).__name__


def _parts(value: Any) -> list[Any] | None:
    """What a container, or a piece of the user's own code, is made of."""
    match value:
        case list() | tuple():
            return list(value)
        case dict():
            return [*value, *value.values()]
        case set() | frozenset():
            return sorted(value, key=repr)
        case CodeType():
            return [value.co_code, *value.co_names, *value.co_varnames, *value.co_consts]
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case staticmethod() | classmethod() | property():
            return [value.fget if isinstance(value, property) else value.__func__]
        case FunctionType() if _is_users(value.__code__.co_filename):
            return [value.__code__, value.__defaults__, value.__kwdefaults__, _values_used(value)]
        case type() if _is_users(_file_of(value)):
            members = sorted(vars(value).items())
            return [*value.__bases__, *(item for name, item in members if name[0] != "_" or inspect.isroutine(item))]
    if not isinstance(value, type) and hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    return [type(value), vars(value)] if hasattr(value, "__dict__") and _is_users(_file_of(type(value))) else None


def _values_used(function: FunctionType) -> dict[str, Any]:
    names = sorted(set(_names_in(function.__code__)))
    used = {name: function.__globals__[name] for name in names if name in function.__globals__}
    used |= inspect.getclosurevars(function).nonlocals
    for name, module in list(used.items()):
        if isinstance(module, ModuleType) and _is_users(getattr(module, "__file__", None)):
            used |= {f"{name}.{member}": vars(module)[member] for member in names if member in vars(module)}
    return used


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _file_of(kind: type) -> str | None:
    return "__main__" if kind.__module__ == "__main__" else getattr(sys.modules.get(kind.__module__), "__file__", None)


def _is_users(file: str | None) -> bool:
    return file is not None and not any(map(Path(file).is_relative_to, INSTALLED))
