"""The command line in Hydra's grammar: this adds the quotes and plus signs that users may omit."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from svmlab.config.groups import PRESETS
from svmlab.errors import InputError, redact

OPEN_ENDED = ("expect", "class_weight", "tune.grid", "tune.cv", "hydra.sweeper.params")
"""Sections in which the user chooses the keys."""
LISTS = {"data.features", "data.drop", "data.classes", "data.categorical", "data.missing"}
_NAMES = {"data.label", "data.group", "data.id", "data.sheet", "data.name", "data.encoding"}
_FILES = {"data.path", "data.test_path"}
_NEVER_SWEPT = (
    *("data.separator", "data.decimal", "hydra.sweeper.params."),
    *("tracking.uri", "tracking.experiment", "tracking.run_name"),
)
_MEANT = r"oc\.|hydra:|now:|data\."  # how an interpolation begins, and no column's name does
_HEX = "_svmlab_hex_"
_PARSER = OverridesParser.create()


def parse(words: Iterable[str], sweep: bool = False) -> list[Override]:
    """Hydra's overrides for these words. Only in a sweep may one have several values."""
    overrides = []
    for word in words:
        try:
            overrides.append(override := _PARSER.parse_override(_spelled_out(word, sweep)))
        except HydraException as error:
            remedy = "write KEY=VALUE, as in data=iris, with quotes round a value that is text"
            raise InputError(f"{redact(word)} cannot be read; {remedy}") from error
        if override.is_sweep_override() and not sweep:
            remedy = "add -m to sweep, or write a list as [a,b]"
            raise InputError(f"{redact(word)} has several values; {remedy}")
    return overrides


def with_value(override: Override, text: str) -> Override:
    """The same override with another value, given in Hydra's grammar."""
    return _PARSER.parse_override(f"{override.get_key_element()}={text}")


def as_if_typed(key: str, text: str) -> Any:
    """The number, flag or list that an interpolated text spells, unless the key holds text."""
    if not (key in _FILES | _NAMES | LISTS or key.startswith(_NEVER_SWEPT)):
        with suppress(HydraException):
            value = _PARSER.parse_override(f"key={text}").value()
            if isinstance(value, int | float | list | None):
                return value
    return text


def literal(text: str) -> str:
    """A value that both Hydra and OmegaConf take as it stands."""
    return _quoted(re.sub(r"(\\*)\$\{", r"\1\1\\${", text))


def decoded(value: Any) -> Any:
    """A key, or a dictionary's keys, with the names that `_encoded` hid."""
    if isinstance(value, dict):
        return {decoded(k): decoded(v) if isinstance(v, dict) else v for k, v in value.items()}
    if isinstance(value, str):
        return re.sub(
            f"{_HEX}([0-9a-f]*)", lambda found: os.fsdecode(bytes.fromhex(found[1])), value
        )
    return value


def _encoded(name: str) -> str:
    """Hydra cannot quote a key, so a class such as >50K passes through it in hexadecimal."""
    is_plain = re.fullmatch(r"(?!(?i:true|false|null|inf|nan)$)[A-Za-z_]\w*", name, re.ASCII)
    return name if is_plain else _HEX + os.fsencode(name).hex()


def _spelled_out(word: str, sweep: bool) -> str:
    head, equals, text = word.partition("=")
    key = head.lstrip("+~")
    prefix = head.removesuffix(key)
    if key in PRESETS and prefix == "+":  # Hydra's own guide writes +experiment=NAME
        head = key
    for section in OPEN_ENDED:
        if key.startswith(f"{section}."):
            head = f"{prefix or '++'}{section}.{_encoded(key.removeprefix(f'{section}.'))}"
        elif key == section and "{" in text:
            head = f"{prefix or '++'}{key}"
    if not equals or text == "null":
        return head + equals + text
    if key.startswith(_NEVER_SWEPT):
        text = _quoted(_unquoted(text.replace("\\t", "\t") if key == "data.separator" else text))
    elif key in _FILES | _NAMES | LISTS | {"class_weight"}:
        if not sweep or (key in _FILES and _is_file(text)):
            text = _text(key, text)
        elif not re.fullmatch(r"range\([-\d, ]+\)|(glob|sort|shuffle)\(.*\)", text):
            choices = _split(re.sub(r"^choice\((.*)\)$", r"\1", text))
            text = ",".join(_text(key, choice) for choice in choices or [""])
    return f"{head}={text}"


def _text(key: str, text: str) -> str:
    """One value of a key that holds the user's own names, which stay as they were typed."""
    if text == "null" or (key in LISTS and re.fullmatch(rf"\$\{{({_MEANT}).*\}}", text)):
        return text
    if key in LISTS:
        inner = text[1:-1] if text.startswith("[") and text.endswith("]") else text
        return f"[{','.join(_name(item) for item in _split(inner))}]"
    if key == "class_weight":
        if not re.fullmatch(r"\{.*\}", text):
            return text
        pairs = (entry.rpartition(":") for entry in _split(text[1:-1]))
        entries = (f"{_encoded(_unquoted(name.strip()))}:{weight}" for name, _, weight in pairs)
        return f"{{{','.join(entries)}}}"
    if key in _FILES:
        path = _unquoted(text)
        return literal(path) if _is_file(path) else _quoted(path)
    return _name(text)


def _is_file(path: str) -> bool:
    return os.path.isfile(os.path.expanduser(path))  # noqa: PTH111, PTH113 (pathlib can raise)


def _name(text: str) -> str:
    return _quoted(re.sub(rf"(?<!\\)\$\{{(?!{_MEANT})", r"\\${", _unquoted(text)))


def _split(text: str) -> list[str]:
    """The parts between those commas that are outside quotes and brackets."""
    parts, depth = [""], 0
    for token in re.findall(r"""(?<![^,\[{])\s*(?:'[^']*'|"[^"]*")|.""", text, re.DOTALL):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts] if text.strip() else []


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if is_quoted else text
