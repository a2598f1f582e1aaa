"""Refusing a key that nothing would read. Hydra does so only for one typed without a +."""

import re
from collections.abc import Collection
from typing import Any

from svmlab.config.overrides import LISTS
from svmlab.errors import InputError, redact, suggestion

Flat = dict[str, Any]
"""A config by dotted keys."""

_SET_BY_HYDRA = ("hydra.runtime.", "hydra.overrides.", "hydra.job.override_dirname")
_ALWAYS_READ = ("hydra.mode", "hydra.sweeper.params")
_READ_BY_LAUNCHERS = ("hydra.launcher.", "hydra.sweep.", "hydra.job.name", "hydra.job.env_")


def unknown_key(key: str, known: Collection[str]) -> InputError:
    is_hydras = key.startswith("hydra")
    known = [name for name in known if name.startswith("hydra.") == is_hydras]
    if same_end := [name for name in known if name.endswith(f".{key}")]:
        near = min(same_end, key=lambda name: name.startswith("tune."))
        return InputError(f"{key} is not a setting; did you mean {near}?")
    siblings = [name for name in known if name.startswith(f"{key.rpartition('.')[0]}.")]
    hint = "see --cfg hydra" if is_hydras else suggestion(key, siblings or known)
    return InputError(f"{key} is not a setting; {hint}")


def references(flat: Flat) -> set[str]:
    """The keys and sections that these settings' interpolations read."""
    found = set()
    for key, value in flat.items():
        for dots, name in re.findall(r"\$\{(?:oc\.select:)?(\.*)([\w.:]+)", repr(value)):
            section = key.split(".")[: -len(dots)]  # empty unless the reference is relative
            found.add(".".join([*section, name.replace(":", ".")]))
    return found


def secrets(written: Flat, resolved: Flat, known: Collection[str]) -> frozenset[str]:
    """The keys outside the known sections from which an address with a credential is built."""
    added = [key for key in resolved if key.partition(".")[0] not in known]
    found = {key for key, value in resolved.items() if redact(str(value)) != str(value)}
    for _ in added:  # each may lead to one more
        sources = {key: written.get(key) for key in found}
        found |= {key for key in added if is_referred_to(key, sources)}
    return frozenset(found.intersection(added))


def is_referred_to(key: str, flat: Flat) -> bool:
    """Whether an interpolation reads this key, or a section that holds it."""
    return any(f"{key}.".startswith(f"{one}.") for one in references(flat))


def check_added_keys(flat: Flat, known: Collection[str], stages: Collection[str]) -> None:
    """A key that was added to a stage is left for that stage's class to take or refuse."""
    for key, value in _settings(flat).items():
        if key in stages:
            remedy = f"write - override /{key}: {value} under defaults:"
            raise InputError(f"a preset cannot choose an option as a value of {key}; {remedy}")
        if not (key in known or key.partition(".")[0] in stages or is_referred_to(key, flat)):
            raise unknown_key(key, known)


def check_hydra_keys(flat: Flat, default: Flat, typed: Collection[str]) -> None:
    """MLflow keeps a run's files and logs, so most of Hydra's own settings would do nothing."""
    if flat.get("hydra.runtime.choices.hydra/sweeper") != "basic":
        raise InputError("svmlab sweeps only with hydra/sweeper=basic; search with svmlab tune")
    has_launcher = flat.get("hydra.runtime.choices.hydra/launcher") != "basic"
    read = (*_ALWAYS_READ, *_READ_BY_LAUNCHERS * has_launcher)
    changed = {k for k in flat if flat[k] != default.get(k) and not k.startswith(_SET_BY_HYDRA)}
    settings = _settings(flat)
    for key in sorted({*changed, *typed}):
        if key.startswith("hydra.") and not (key.startswith(read) or is_referred_to(key, settings)):
            if key.startswith(_READ_BY_LAUNCHERS):
                raise InputError(f"{key} has no effect without a launcher; add hydra/launcher=NAME")
            remedy = "use --config-dir" if key == "hydra.searchpath" else "remove it"
            raise InputError(f"{key} has no effect in svmlab; {remedy}")


def check_references(flat: Flat) -> None:
    """Hydra would give None for a key that it lacks, or sets only as it starts a job."""
    for name in re.findall(r"\$\{hydra:([\w./]+)\}", repr(_settings(flat))):
        if not any(f"{k}.".startswith(f"hydra.{name}.") and flat[k] != "???" for k in flat):
            raise InputError(f"${{hydra:{name}}} has no value in svmlab; see --cfg hydra")


def check_values(flat: Flat, typed: Collection[str]) -> None:
    for key, value in flat.items():
        if value == "???" and key not in typed:
            raise InputError(f"{key} has no value yet; add {key}=VALUE")
        if key in LISTS and not isinstance(value, list | None):
            raise InputError(f"{key}={value} is not a list; write it in brackets, as [a,b]")


def _settings(flat: Flat) -> Flat:
    return {key: value for key, value in flat.items() if not key.startswith("hydra.")}
