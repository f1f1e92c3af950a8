"""TOML in, checked objects out, and one form of message for every mistake."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from blindtune.errors import InputError, suggest
from blindtune.limits import MAX_CONFIG_BYTES
from blindtune.model import Json
from blindtune.text import read_text

M = TypeVar("M", bound=BaseModel)

# "C:\temp\new.csv" is valid TOML, but holds a tab and a line break.
WINDOWS_PATH = "In double quotes a backslash starts an escape: write paths with /."


def read_toml(path: Path) -> Json:
    text = read_text(path, MAX_CONFIG_BYTES).content
    try:
        return tomllib.loads(re.sub(r"\r+\n?", "\n", text))
    except (ValueError, RecursionError) as error:
        hint = f" {WINDOWS_PATH}" if "\\" in text else ""
        raise InputError(f"{path}: not valid TOML: {error}.{hint}") from None


def read_json(path: Path) -> Json:
    try:
        content = json.loads(read_text(path, MAX_CONFIG_BYTES).content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected a JSON object.")
    return content


def read_toml_or_json(path: Path) -> Json:
    return read_json(path) if path.suffix.lower() == ".json" else read_toml(path)


def parse_assignment(text: str) -> tuple[str, Any]:
    """`KEY=VALUE`, where the value is TOML and a bare word is text."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {text}: expected KEY=VALUE, such as --set cluster.rank_by=gap.")
    try:
        return key.strip(), json.loads(json.dumps(tomllib.loads(f"value = {value}")["value"]))
    except (ValueError, TypeError):  # not TOML, or a date, which no setting takes
        return key.strip(), value


def set_dotted(table: Json, key: str, value: Any) -> None:
    *path, last = key.split(".")
    for part in path:
        table = table.setdefault(part, {})
        if not isinstance(table, dict):
            raise InputError(f"{key}: {part} holds a value, so it cannot hold other keys.")
    table[last] = value


def merged(under: Json, over: Json) -> Json:
    """Table by table, at any depth."""
    both = (key for key in over if isinstance(under.get(key), dict) and isinstance(over[key], dict))
    return under | over | {key: merged(under[key], over[key]) for key in both}


def flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def validate(model: type[M], raw: Any, source: str) -> M:
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the better message.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    place = [str(part) for part in first["loc"]]
    if first["type"] == "extra_forbidden":
        problem = f"unknown key. {suggest(place[-1], _keys_at(model, place[:-1]))}"
    elif first["type"] == "missing":
        problem = "this key is required. Add it."
    elif first["type"] == "value_error":
        problem = f"{first['ctx']['error']}."
    else:
        rule = re.sub(r"valid dictionary.*", "table", first["msg"].replace("Input should", "it must"))
        rule = rule.replace("valid list", 'list, such as ["a", "b"]')
        problem = f"{rule}, but is {first['input']!r:.80}."
    raise InputError(": ".join(filter(None, (source, ".".join(place), problem))))


def _keys_at(model: Any, place: Sequence[str]) -> list[str]:
    for part in place:
        model = model.model_fields[part].annotation if hasattr(model, "model_fields") else get_args(model)[1]
    return list(model.model_fields)
