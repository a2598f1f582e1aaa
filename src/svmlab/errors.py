"""The one error a user can cause, and the checks that word it."""

import math
import re
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from pathlib import Path

import numpy as np

_WHOLE, _REAL = (int, Integral), (float, int, Real)  # the plain types are much quicker to test
_SECRET_NAMES = "pass|pwd|secret|token|key|sig|credential|auth|jwt|odbc_connect"
_CREDENTIALS = (
    # A user's name alone, which may be a token.
    re.compile(r"(?:://|(?i:https?):/)([^/\s]+)@"),
    # A name and a password. That may hold / ? # and @, so it runs to the word's last @.
    re.compile(r"://?([^/\s:\[]*:\S*)@"),
    # The same in an address whose scheme was left out.
    re.compile(r"(?<![^\s'\"=])/*([\w.%+-]+:[^/\\\s]\S*)@"),
    # A password with spaces, which is known by not being a port.
    re.compile(r"://([^/\s:\[]*:(?!\d+\b)[^\n@]*+(?:@\S*)?)@"),
    # A token alone in such an address, which is known by the port.
    re.compile(r"(?<![^\s'\"=])([\w.%+-]+)@[\w.-]+:\d"),
    # A web address's whole query, since a gateway may call its token anything.
    re.compile(r"(?i)https?:/[^\s?]*\?[\w.-]+=(\S*[^\s'\")\],;])"),
    # Another query's secret, less the punctuation of the sentence around it.
    re.compile(rf"(?i)[?&;#](?=[\w.-]*(?:{_SECRET_NAMES}))[\w.-]+=([^&\s]*[^&\s'\")\],;])"),
)


class InputError(ValueError):
    """Input that cannot work. The message is one line with the cause and the remedy."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    words = [str(name) for name in names]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def suggestion(typed: object, options: Iterable[object]) -> str:
    """Offer the nearest option, or all of them if none is near."""
    by_folded = {str(option).casefold(): str(option) for option in options}
    if near := get_close_matches(str(typed).casefold(), by_folded, n=1):
        return f"did you mean {by_folded[near[0]]}?"
    return f"choose from {listing(by_folded.values())}"


def check_choice(name: str, value: object, options: Iterable[str]) -> None:
    options = list(options)
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name}={value} is not known; {suggestion(value, options)}")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name}={value} is not valid; use true or false")


def check_number(
    name: str,
    value: object,
    *,
    above: float = -math.inf,
    least: float = -math.inf,
    below: float = math.inf,
    unit: str = "",
) -> None:
    """Require a finite number within the given bounds."""
    if isinstance(value, _REAL) and not isinstance(value, bool):
        number = float(value)
        if above < number < below and number >= least:
            return
    bounds = {"above": above, "of at least": least, "below": below}
    wanted = " and".join(f" {word} {at:g}" for word, at in bounds.items() if math.isfinite(at))
    wanted = f" of {unit}{wanted}" if unit else wanted
    raise InputError(f"{name}={value} is not valid; use a finite number{wanted}")


def check_count(name: str, value: object, least: int = 1, most: int = 2**62) -> None:
    """Require a whole number within the given bounds."""
    if isinstance(value, _WHOLE) and not isinstance(value, bool) and least <= int(value) <= most:
        return
    wanted = f"of at least {least:,}" if most == 2**62 else f"from {least:,} to {most:,}"
    raise InputError(f"{name}={value} is not valid; use a whole number {wanted}")


def missing_file(path: Path) -> InputError:
    """The error for a file that is not there, with a neighbour that may have been meant."""
    if path.is_dir():
        return InputError(f"{path} is a folder; name a file in it")
    neighbours = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
    near = get_close_matches(path.name, neighbours, n=1, cutoff=0.75)
    remedy = f"did you mean {path.with_name(near[0])}?" if near else "check the path"
    return InputError(f"there is no file {path}; {remedy}")


def redact(text: str) -> str:
    """Text without any credential that is part of a URI in it. Cut a text only after this."""
    spans = sorted(found.span(1) for pattern in _CREDENTIALS for found in pattern.finditer(text))
    shown, at = [], 0
    for start, end in spans:  # they overlap if a token holds an @, or a password holds ?token=
        if start > at:
            shown += [text[at:start], "***"]
        at = max(at, end)
    return "".join([*shown, text[at:]])


def describe(error: BaseException) -> str:
    """One line for the user. Only an unexpected error shows its type."""
    text = " ".join(str(error).split())
    if isinstance(error, MemoryError):
        return "there is not enough memory; use fewer rows, a lower memory_mb, or backend=lowrank"
    if isinstance(error, OSError) and error.strerror:
        remedy = "check the path, its permissions and the free space"
        text = f"{error.strerror}: {error.filename or 'writing failed'}; {remedy}"
    elif not isinstance(error, InputError):
        text = f"{type(error).__name__}: {text}"
    notes = " ".join(getattr(error, "__notes__", ())).split()
    return redact(" ".join([text, *notes]))[:1000]
