"""Plain functions as a script that stands alone, so that what users run is the very code that a study ran.

A plain function names only public libraries, literal constants, other plain functions, and tables (dicts) of those.
"""

import ast
import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from types import ModuleType
from typing import Any

PACKAGE = __name__.partition(".")[0]
LOCAL_IMPORT = re.compile(r"^    ((?:from \S+ )?import .*)\n\n?", re.MULTILINE)


def bundle(
    functions: Sequence[Callable[..., Any]], used: Collection[str], unused: Collection[str] = ()
) -> tuple[list[str], list[str]]:
    """The imports and constants; then the source of these functions and of all that they call.

    Of a table of functions, only the entries whose keys are `used` come along. Functions that are named `unused`
    stay behind. A docstring keeps its first line.
    """
    seen: dict[str, Any] = {}
    constants: dict[str, Any] = {}
    waiting, imports, sources, tables = [*functions], set[str](), list[str](), list[str]()
    while waiting:
        function = waiting.pop(0)
        if seen.setdefault(function.__name__, function) is not function:
            raise AssertionError(f"two things are named {function.__name__}")
        source = re.sub(r'^(    """.*)\n\n(?s:.*?)"""', r'\1"""', inspect.getsource(function), flags=re.MULTILINE)
        if (body := LOCAL_IMPORT.sub("", source).rstrip()) in sources:
            continue
        sources.append(body)
        imports |= {*LOCAL_IMPORT.findall(source)}
        for name in _global_names(ast.parse(source), function.__globals__):
            value = function.__globals__[name]
            if isinstance(value, ModuleType):
                imports.add(f"import {value.__name__}" + f" as {name}" * (name != value.__name__))
            elif inspect.isfunction(value) and value.__module__.startswith(PACKAGE):
                waiting += [value] * (name not in unused)
            elif callable(value):
                assert not value.__module__.startswith(PACKAGE), f"{name} is not plain"
                imports.add(f"from {value.__module__.removesuffix('._local')} import {name}")
            elif name in seen:
                assert seen[name] == value, f"two things are named {name}"
            elif isinstance(value, dict) and all(map(callable, value.values())):
                seen[name], entries = value, {key: entry for key, entry in value.items() if key in used}
                waiting += entries.values()
                tables.append(
                    f"{name} = {{{', '.join(f'{key!r}: {entry.__name__}' for key, entry in entries.items())}}}"
                )
            else:
                seen[name] = value
                imports |= {"import re"} if isinstance(value, re.Pattern) else set()
                constants[name] = value
    by_type = [
        {name: value for name, value in constants.items() if isinstance(value, int | float) == is_number}
        for is_number in (True, False)
    ]
    assignments = [f"{', '.join(names)} = {', '.join(map(repr, names.values()))}" for names in by_type if names]
    return ["from __future__ import annotations", *_merged(imports), *assignments], [*sources, "\n".join(tables)]


def _merged(imports: set[str]) -> list[str]:
    by_module = defaultdict[str, set[str]](set)
    for line in imports:
        if match := re.fullmatch(r"from (\S+) import (.*)", line):
            by_module[match[1]] |= {*match[2].split(", ")}
    merged = [f"from {module} import {', '.join(sorted(names))}" for module, names in sorted(by_module.items())]
    modules = sorted(line.removeprefix("import ") for line in imports if line.startswith("import "))
    return [f"import {', '.join(modules)}", *merged]


def _global_names(tree: ast.AST, known: dict[str, Any]) -> list[str]:
    """Those that the code reads. Annotations are never evaluated, so theirs are left out."""
    for node in ast.walk(tree):
        for field in ("annotation", "returns"):
            if getattr(node, field, None):
                setattr(node, field, None)
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    local = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    local |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    return list(dict.fromkeys(node.id for node in names if node.id in known and node.id not in {*local, "__doc__"}))
