"""Composing a job's config with Hydra. What leaves in a job is plain dictionaries."""

import copy
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Override
from hydra.errors import ConfigCompositionException
from omegaconf import OmegaConf, open_dict

from svmlab.config import keys
from svmlab.config.groups import PRESETS, check_package, options_by_group, root_config
from svmlab.config.overrides import OPEN_ENDED, decoded
from svmlab.config.session import Session, make_current
from svmlab.errors import InputError, check_choice


@dataclass(frozen=True)
class Job:
    command: str
    config: dict[str, Any]
    choices: dict[str, str]
    """The option taken from each group."""
    overrides: dict[str, Any]
    """The keys that the command line set. One that it deleted begins with ~."""
    chosen: frozenset[str] = frozenset()
    """The groups whose option the user named, on the command line or in a preset."""
    references: frozenset[str] = frozenset()
    """The keys from which the command line interpolates a setting of the model."""
    secrets: frozenset[str] = frozenset()
    """The user's own keys that hold a part of a credential. Their values are hidden here."""

    @property
    def typed(self) -> keys.Flat:
        """The overrides, in which kernel={gamma:1} is kernel.gamma=1."""
        return flatten(self.overrides)


class Composer:
    """Hydra composes; this refuses what Hydra would let pass unread."""

    def __init__(self, user_folder: Path | None = None) -> None:
        self.user_folder = user_folder and user_folder.resolve()
        self.options = options_by_group(self.user_folder)
        self.stages = [group for group in self.options if group not in PRESETS]
        self.session = Session(self.user_folder)
        self._chosen_by = cache(self.session.chosen_groups)
        self._composed = lru_cache(64)(self.session.compose)
        self._sections = {*self.options, *root_config()}
        self._checked: dict[tuple[str, ...], Any] = {}

    def job(self, command: str, overrides: Sequence[Override], swept: Collection[str] = ()) -> Job:
        with self.session.open():
            whole, chosen = self.whole(overrides, swept), self.chosen(overrides)
            config, choices = self.session.resolved(whole), self._choices(whole)
            if any(override.is_delete() for override in overrides):
                config = _filled(config, self.session.resolved(self.plain(choices)))
            secrets = self._secrets(whole, config)
        config = _hidden(config, secrets)
        flat, typed, written = flatten(config), {}, {}
        for override in overrides:
            if not override.is_hydra_override():
                key = "~" * override.is_delete() + decoded(override.key_or_group)
                typed[key] = flat.get(key, decoded(override.value()))
                if not key.startswith(("tracking", "tune")):
                    written[key] = override.value()
        keys.check_values(flat, typed)
        references = frozenset(keys.references(flatten(written)))
        return Job(command, config, choices, _hidden(typed, secrets), chosen, references, secrets)

    def whole(self, overrides: Sequence[Override], swept: Collection[str] = ()) -> Any:
        """The checked config with Hydra's own part, before interpolation.

        Composing takes 50 ms, too long for each job of a sweep. So a swept value is given to Hydra
        as an interpolation, and jobs that differ only in such values share one composition.
        """
        words, values = self.words(overrides), {}
        for at, override in enumerate(overrides):
            if override.key_or_group in swept and _is_plain_value(override):
                words[at] = f"{override.get_key_element()}=${{hydra.swept.at{at}}}"
                values[f"at{at}"] = override.value()
        if tuple(words) not in self._checked:
            whole = copy.deepcopy(self._compose(words, overrides))
            self._checked[tuple(words)] = self._check(whole, overrides)
        whole = make_current(self._checked[tuple(words)])
        if values:
            with open_dict(whole.hydra):
                whole.hydra.swept = values
        return whole

    def words(self, overrides: Sequence[Override]) -> list[str]:
        """What Hydra is given: the overrides, and then the option that they imply."""
        words = [str(override.input_line) for override in overrides]
        if "data" not in self.chosen(overrides):
            presets = _preset_words(overrides)
            is_typed = any(override.key_or_group == "data.path" for override in overrides)
            if is_typed or (presets and "data.path" in _flat(self._composed(presets))):
                words.append("data=file")
        return words

    def chosen(self, overrides: Sequence[Override]) -> frozenset[str]:
        """Groups whose option these overrides name, themselves or through a preset."""
        named = set()
        for override in overrides:
            group, option = override.key_or_group, override.value()
            if group in self.stages and override.is_delete():
                raise InputError(f"every run needs a {group}; write {group}=OPTION, not ~{group}")
            if group in self.options and not (override.is_delete() or isinstance(option, dict)):
                check_choice(group, option, self.options[group])
                check_package(self.user_folder, group, str(option))
                named.add(group)
        presets = _preset_words(overrides)
        return frozenset({*named, *(self._chosen_by(presets) if presets else ())})

    def unchecked(self, overrides: Sequence[Override]) -> Any:
        """As `whole`, for some of a command's overrides, which the checks cannot judge alone."""
        return make_current(self._compose(self.words(overrides), overrides))

    def plain(self, choices: dict[str, str]) -> Any:
        """The config that these stages' files state, without presets or overridden values."""
        return self._composed(tuple(f"{g}={choices[g]}" for g in self.stages if g in choices))

    def _secrets(self, whole: Any, config: dict[str, Any]) -> frozenset[str]:
        if config.keys() <= self._sections:
            return frozenset()
        return keys.secrets(_flat(whole), flatten(config), self._sections)

    def _choices(self, whole: Any) -> dict[str, str]:
        choices: Any = OmegaConf.to_container(whole.hydra.runtime.choices)
        return {group: option for group, option in choices.items() if option and "/" not in group}

    def _compose(self, words: list[str], overrides: Sequence[Override]) -> Any:
        """Where Hydra's advice is to add a +, a typo or another option's key is likelier."""
        try:
            return self._composed(tuple(words))
        except ConfigCompositionException as error:
            # Hydra takes a key whose value is null for one that it lacks, so it is given a value.
            for at, word in enumerate(words):
                if f"delete from config. '{word[1:]}' does not exist" in str(error):
                    rest = tuple(one for one in words if not one.startswith("~"))
                    if _flat(self._composed(rest)).get(word[1:], "absent") is None:
                        return self._compose([*words[:at], f"{word[1:]}=0", *words[at:]], overrides)
            key = next((o.key_or_group for o in overrides if _is_refused(o, error)), None)
            if key is None:
                raise
        groups = [w for w in words if w.split("=")[0] in (*self.options, "hydra/launcher")]
        start, group = self._composed(tuple(groups)), key.partition(".")[0]
        for option in self.options[group] if group in self.stages else ():
            if key in _flat(self.plain({group: option})):
                own = f"{group}={self._choices(start)[group]}"
                raise InputError(f"{key} is not a setting of {own}; it belongs to {group}={option}")
        raise keys.unknown_key(key, [*self.options, *_flat(start)])

    def _check(self, whole: Any, overrides: Sequence[Override]) -> Any:
        flat, presets = _flat(whole), _preset_words(overrides)
        typed = {key for one in overrides for key in flatten({one.key_or_group: one.value()})}
        keys.check_references(flat)
        if self.user_folder or presets or any(map(_escapes_hydras_check, overrides)):
            default = _flat(self.plain({}))
            keys.check_hydra_keys(flat, default, typed)
            keys.check_added_keys(flat, [*self.options, *default], self.stages)
        if presets:
            self._drop_stale_keys(whole, self._choices(self._composed(presets)), typed)
        return whole

    def _drop_stale_keys(
        self, whole: Any, presets_choices: dict[str, str], typed: set[str]
    ) -> None:
        """A preset's kernel.gamma must not follow the user to a kernel that has none."""
        for group, option in self._choices(whole).items():
            if group in self.stages and option != presets_choices[group]:
                old, new = (self.plain({group: o})[group] for o in (presets_choices[group], option))
                for name in (old.keys() - new.keys()) & whole[group].keys():
                    if f"{group}.{name}" not in typed:
                        with open_dict(whole):
                            del whole[group][name]


def flatten(config: dict[str, Any], prefix: str = "") -> keys.Flat:
    """Dotted keys, without the classes that Hydra instantiates."""
    flat: keys.Flat = {}
    for key, value in config.items():
        if isinstance(value, dict) and f"{prefix}{key}" not in OPEN_ENDED:
            flat |= flatten(value, f"{prefix}{key}.")
        elif key != "_target_":
            flat[f"{prefix}{key}"] = value
    return flat


def _hidden(config: dict[str, Any], secrets: frozenset[str], prefix: str = "") -> dict[str, Any]:
    shown = {}
    for key, value in config.items():
        if isinstance(value, dict):
            value = _hidden(value, secrets, f"{prefix}{key}.")
        shown[key] = "***" if f"{prefix}{key}" in secrets else value
    return shown


def _flat(whole: Any) -> keys.Flat:
    config: Any = OmegaConf.to_container(whole)
    return flatten(config)


def _filled(config: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """A key that was deleted with ~ takes its default."""
    for key in config.keys() & defaults.keys():
        if isinstance(config[key], dict) and isinstance(defaults[key], dict):
            config[key] = defaults[key] | config[key]
    return defaults | config


def _preset_words(overrides: Sequence[Override]) -> tuple[str, ...]:
    return tuple(str(one.input_line) for one in overrides if one.key_or_group in PRESETS)


def _is_plain_value(override: Override) -> bool:
    """Not a group's option, a dictionary to merge, or text that OmegaConf gives a meaning."""
    value = override.value()
    may_be_option = isinstance(value, str) and "." not in override.key_or_group
    has_meaning = any(mark in repr(value) for mark in ("{", "???"))
    return not (may_be_option or has_meaning or override.is_delete())


def _is_refused(override: Override, error: Exception) -> bool:
    return str(error).startswith(f"Could not override '{override.key_or_group}'.\nTo append")


def _escapes_hydras_check(override: Override) -> bool:
    """It adds a key, replaces a whole section, or is one of Hydra's own."""
    key, is_added = override.key_or_group, override.is_add() or override.is_force_add()
    return (
        override.is_hydra_override()
        or key == "tune"
        or (is_added and not key.startswith(OPEN_ENDED))
    )
