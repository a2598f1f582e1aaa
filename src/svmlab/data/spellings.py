"""When two texts name the same thing: a column, a category or a class."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from unicodedata import normalize

_SHORT_WORDS = frozenset({"no", "ok", "ja", "si", "sí", "da"})
_ISO_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d)(:\d\d)?")


def normalize_text(text: object) -> str:
    """Text as it is compared: without padding, letter case, Unicode variants or a full stop."""
    return _tidy(str(text)).casefold()


def merge_spellings(counts: Mapping[str, int], are_declared: bool) -> dict[str, list[str]]:
    """The distinct values among some texts, each under its commonest spelling, with all of them.

    `Yes` and `yes`, or `+1` and `1.0`, are one value. Values that were declared are never merged.
    """
    if are_declared:
        return {text: [text] for text in counts}
    merged = list[list[str]]()
    for alike in _by_lower_case(counts).values():
        by_key, keeps_case = defaultdict(list), _case_matters(alike)
        for text in alike:
            by_key[_key(text) if keeps_case else ""].append(text)
        merged += by_key.values()
    return {max(texts, key=counts.__getitem__): texts for texts in merged}


def merge_notes(values: Mapping[str, list[str]], column: str, what: str) -> list[str]:
    """What the summary says of spellings that were merged, and of near ones that were not."""
    merged = [texts for texts in values.values() if len(texts) > 1]
    notes = [f"read {', '.join(map(repr, texts))} as one {what}" for texts in merged[:5]]
    if merged:
        notes.append(f"data.categorical=[{column}] would keep each of its spellings apart")
    if twins := [", ".join(texts) for texts in _by_lower_case(values).values() if len(texts) > 1]:
        notes.append(f"kept the spellings {'; '.join(twins[:5])} apart in column {column}")
    return notes


def find_values(
    texts: Iterable[object], values: Sequence[object], ignores_case: bool = False
) -> list[int]:
    """Each text's position among the values, as typed or else by another spelling, or -1."""
    exact = {str(value): at for at, value in enumerate(values)}
    by_lower_case = _by_lower_case(exact)

    def position(text: str) -> int:
        alike = by_lower_case.get(_key(text).casefold(), [])
        if not ignores_case and _case_matters([text, *alike]):
            alike = [value for value in alike if _key(value) == _key(text)]
        return exact[alike[0]] if len(alike) == 1 else -1

    return [exact[text] if text in exact else position(text) for text in map(str, texts)]


def _tidy(text: str) -> str:
    return " ".join(normalize("NFKC", text).split()).removesuffix(".")


def _key(text: str) -> str:
    text = _tidy(text)
    if moment := _ISO_MOMENT.fullmatch(text):  # a parsed date is printed with a time of day
        return f"{moment[1]} {moment[2]}{moment[3] or ':00'}".removesuffix(" 00:00:00")
    return re.sub(r"^\+?(-?\d+)(?:\.0*|,00?)?$", r"\1", text)


def _by_lower_case(texts: Iterable[str]) -> dict[str, list[str]]:
    alike = defaultdict(list)
    for text in texts:
        alike[_key(text).casefold()].append(text)
    return alike


def _case_matters(alike: list[str]) -> bool:
    """In a short code, such as the genotypes `Aa` and `AaBb` or the unit `Mb`, case has meaning."""
    keys = list(map(_key, alike))
    if len(keys[0]) <= 2:
        return keys[0].casefold() not in _SHORT_WORDS
    return len(keys[0]) <= 4 and any(k not in (k.lower(), k.upper(), k.title()) for k in keys)
