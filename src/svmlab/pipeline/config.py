"""Composing a job's config with Hydra. What leaves this module is plain dictionaries."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from svmlab.errors import InputError, check_choice, suggestion
from svmlab.pipeline.groups import conf_folder, options_by_group
from svmlab.pipeline.overrides import Overrides

_OPEN_ENDED = ("expect", "class_weight", "tune.grid", "tune.cv")
"""Sections in which the user chooses the keys."""


@dataclass(frozen=True)
class Job:
    command: str
    config: dict[str, Any]
    choices: dict[str, str]
    """The option taken from each group."""
    overrides: Overrides


class Composer:
    """Hydra picks the group options. Values are then set on a copy, which a sweep does cheaply."""

    def __init__(self, user_folder: Path | None = None) -> None:
        self.user_folder = user_folder and user_folder.resolve()
        self.options = options_by_group(self.user_folder)

    def job(self, command: str, overrides: Overrides) -> Job:
        groups = self._groups(overrides)
        config, choices = copy.deepcopy(_composed(self.user_folder, self._words(groups))[:2])
        for group in config.keys() & groups.keys() if "experiment" in groups else ():
            # A preset's kernel.gamma must not follow the user to a kernel that has none.
            own = _composed(self.user_folder, self._words({group: groups[group]}))[0][group]
            config[group] = {key: value for key, value in config[group].items() if key in own}
        for key, value in overrides.items():
            if key not in self.options and not key.startswith(("hydra.", "hydra/")):
                self._assign(config, key, value, choices)
        return Job(command, config, choices, overrides)

    def sweep_preset(self, name: str) -> list[str]:
        """The axes that a `sweep=` preset adds, as command-line words."""
        words = self._words(self._groups({"sweep": name}))
        return [f"{key}={values}" for key, values in _composed(self.user_folder, words)[2].items()]

    @contextmanager
    def hydra_config(self, words: list[str]) -> Iterator[DictConfig]:
        """Hydra's own config under these words, while Hydra is set up for a launcher."""
        with _hydra(self.user_folder) as search_path:
            yield compose("config", [*search_path, *words], return_hydra_config=True)

    def _groups(self, overrides: Overrides) -> dict[str, str]:
        groups = {k: v for k, v in overrides.items() if k in self.options and v is not None}
        for group, option in groups.items():
            check_choice(group, option, self.options[group])
        if "data.path" in overrides and "experiment" not in groups:
            groups.setdefault("data", "file")
        return groups

    def _words(self, groups: dict[str, str]) -> tuple[str, ...]:
        return tuple(f"{group}={option}" for group, option in sorted(groups.items()))

    def _assign(
        self, config: dict[str, Any], key: str, value: Any, choices: dict[str, str]
    ) -> None:
        section = next((name for name in _OPEN_ENDED if key.startswith(f"{name}.")), None)
        *parents, last = (
            [*section.split("."), key[len(section) + 1 :]] if section else key.split(".")
        )
        if not section and key not in (known := flatten(config)) and key not in _OPEN_ENDED:
            raise InputError(f"{key} is not a setting{self._hint(key, known, choices)}")
        for parent in parents:
            if not isinstance(config[parent], dict):
                config[parent] = {}
            config = config[parent]
        config[last] = value

    def _hint(self, key: str, known: dict[str, Any], choices: dict[str, str]) -> str:
        group, _, field = key.partition(".")
        for option in self.options.get(group, ()) if field else ():
            if field in _composed(self.user_folder, (f"{group}={option}",))[0].get(group, ()):
                return f" of {group}={choices[group]}; it belongs to {group}={option}"
        if same_end := [name for name in known if name.endswith(f".{key}")]:
            return f"; did you mean {min(same_end, key=lambda name: name.startswith('tune.'))}?"
        near = [name for name in known if name.startswith(f"{group}.")] if field else []
        return f"; {suggestion(key, near or [*self.options, *known])}"


def flatten(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Dotted keys, without the classes that Hydra instantiates."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict) and f"{prefix}{key}" not in _OPEN_ENDED:
            flat |= flatten(value, f"{prefix}{key}.")
        elif key != "_target_":
            flat[f"{prefix}{key}"] = value
    return flat


@contextmanager
def _hydra(user_folder: Path | None) -> Iterator[list[str]]:
    try:
        with initialize_config_dir(str(conf_folder()), "svmlab", version_base="1.3"):
            yield [f"hydra.searchpath=['file://{user_folder}']"] if user_folder else []
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        cause = " ".join(str(error).split("Config search path")[0].split())[:400]
        raise InputError(f"the configuration is not valid: {cause}") from error


@cache
def _composed(user_folder: Path | None, words: tuple[str, ...]) -> tuple[Any, Any, dict[str, str]]:
    """The config, the options chosen, and a sweep preset's axes."""
    with _hydra(user_folder) as search_path:
        whole = compose("config", [*search_path, *words], return_hydra_config=True)
        config = OmegaConf.masked_copy(whole, [str(key) for key in whole if key != "hydra"])
        choices = {g: o for g, o in whole.hydra.runtime.choices.items() if o and "hydra" not in g}
        axes = dict(whole.hydra.sweeper.get("params") or {})
        return OmegaConf.to_container(config, resolve=True), choices, axes
