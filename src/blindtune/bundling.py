"""Plain functions as a script that stands alone, so that what users run is the very code that a study ran.

A plain function names only public libraries, literal constants and other plain functions.
"""

import ast
import inspect
import re
from collections.abc import Callable
from types import ModuleType
from typing import Any

PACKAGE = __name__.partition(".")[0]


def bundle(*functions: Callable[..., Any]) -> tuple[str, list[str]]:
    """The imports; then the constants, and the source of these functions and of all that they call."""
    seen: dict[str, Any] = {own.__name__: own for own in functions}
    waiting, imports, constants, sources = list(functions), set[str](), list[str](), list[str]()
    while waiting:
        function = waiting.pop(0)
        source = inspect.getsource(function)
        sources.append(re.sub(r'\n *"""Plain\."""|(?<=""")Plain\. ', "", source).rstrip())
        for name in _names(ast.parse(source), function.__globals__):
            value = function.__globals__[name]
            if name in seen:
                assert seen[name] == value, f"two things are named {name}"
                continue
            seen[name] = value
            if isinstance(value, ModuleType):
                imports.add(f"import {value.__name__}" + f" as {name}" * (name != value.__name__))
            elif inspect.isfunction(value) and value.__module__.startswith(PACKAGE):
                waiting.append(value)
            elif callable(value):
                assert not value.__module__.startswith(PACKAGE), f"{name} is not plain"
                imports.add(f"from {value.__module__} import {name}")
            else:
                constants.append(f"{name} = {value!r}")
    head = ["from __future__ import annotations\n", *sorted(imports, key=lambda line: (line.startswith("from"), line))]
    return "\n".join(head), ["\n".join(constants), *sources]


def _names(tree: ast.AST, known: dict[str, Any]) -> list[str]:
    """The global names that the code reads. Annotations are never evaluated, so theirs are left out."""
    for node in ast.walk(tree):
        for field in ("annotation", "returns"):
            if getattr(node, field, None):
                setattr(node, field, None)
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    own |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    return list(dict.fromkeys(node.id for node in names if node.id in known and node.id not in own))
