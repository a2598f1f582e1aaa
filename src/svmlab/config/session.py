"""Hydra, set up for svmlab's configs and apart from any Hydra that the caller has."""

import copy
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from svmlab.config.groups import conf_folder
from svmlab.config.overrides import as_if_typed, decoded, literal
from svmlab.errors import InputError, redact


class Session:
    """The other methods work inside `open`."""

    def __init__(self, user_folder: Path | None) -> None:
        folder = user_folder and literal(f"file://{user_folder}")
        self._search_path = [f"hydra.searchpath=[{folder}]"] if folder else []
        self._is_open = False
        self._resolver_cache: Any = defaultdict(dict)

    @contextmanager
    def open(self) -> Iterator[None]:
        """Hydra's errors leave this as one line. Only the outermost call costs anything."""
        if self._is_open:
            yield
            return
        # Hydra keeps its state in singletons, so svmlab swaps in its own. The caller's structured
        # configs are left out, since Hydra would take one named "config" for our schema.
        plugins, state = Plugins.instance(), Singleton.get_state()
        theirs = {kind: kind() for kind in [*state["instances"], Plugins]}
        ours = state["instances"] | {Plugins: plugins}
        ours.pop(GlobalHydra, None)
        ours[ConfigStore].repo = {"hydra": ours[ConfigStore].repo["hydra"]}
        try:
            Singleton.set_state(state | {"instances": ours})
            initialize_config_dir(str(conf_folder()), "svmlab", version_base="1.3")
            self._is_open = True
            yield
        except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
            raise InputError(f"the configuration is not valid: {_cause(error)}") from error
        finally:
            self._is_open = False
            Singleton.set_state(state | {"instances": theirs})

    def compose(self, words: Sequence[str]) -> Any:
        """The whole config, with Hydra's own part."""
        try:
            return compose("config", [*self._search_path, *words], return_hydra_config=True)
        except ValueError as error:  # how Hydra refuses a malformed defaults list or option
            raise HydraException(str(error)) from None

    def resolved(self, whole: Any) -> dict[str, Any]:
        """The job's part, interpolated. As in Hydra, `${now:...}` is the same for every job."""
        OmegaConf.set_cache(make_current(whole), self._resolver_cache)
        config = {key: _plain(whole, key, key) for key in whole if key != "hydra"}
        self._resolver_cache = OmegaConf.get_cache(whole)
        return decoded(config)

    def chosen_groups(self, words: Sequence[str]) -> set[str]:
        """Groups whose option these words or their files name, be it the default one."""
        loader = GlobalHydra.instance().config_loader()
        found = loader.compute_defaults_list("config", [*self._search_path, *words], RunMode.RUN)
        return {group for group in found.overrides.override_choices if "/" not in group}

    def cfg(self, whole: Any, part: str, package: str | None, resolve: bool) -> str:
        """Hydra's `--cfg`, for a config that svmlab has checked."""
        config: Any = OmegaConf.to_container(whole, enum_to_str=True)
        own = config.pop("hydra")
        shown = {} if part == "hydra" else self.resolved(whole) if resolve else config
        if part != "job":
            if resolve:
                OmegaConf.resolve(node := copy.deepcopy(whole).hydra)
                own = OmegaConf.to_container(node, enum_to_str=True)
            shown = {"hydra": own} | shown
        if not package or package == "_global_":
            return _yaml(shown)
        for name in package.split("."):
            if not isinstance(shown, dict) or name not in shown:
                raise InputError(f"--package {package} is not in the config; see --cfg {part}")
            shown = shown[name]
        return (
            f"# @package {package}\n{_yaml(shown)}"
            if isinstance(shown, dict | list)
            else f"{shown}\n"
        )

    def info(self, topic: str, words: Sequence[str]) -> str:
        """Hydra's `--info`. Its one public way in is `hydra.main`, which takes over the process."""
        hydra: Any = GlobalHydra.instance().hydra
        root = logging.getLogger()  # Hydra prints by adding a handler to this
        handlers, level, root.handlers = root.handlers, root.level, []
        try:
            with redirect_stdout(StringIO()) as text:
                hydra.show_info(topic, "config", [*self._search_path, *words])
        finally:
            root.handlers = handlers
            root.setLevel(level)
        return decoded(text.getvalue())


def make_current(whole: Any) -> Any:
    """Make `${hydra:...}` refer to this config, without the slow copy that `set_config` takes."""
    HydraConfig.instance().cfg = whole
    return whole


def _yaml(config: Any) -> str:
    return yaml.safe_dump(decoded(config), sort_keys=False, allow_unicode=True)


def _plain(parent: Any, name: Any, key: str) -> Any:
    """A setting or section, interpolated. The environment holds only text, be it a number."""
    value = "???" if OmegaConf.is_missing(parent, name) else parent[name]
    if OmegaConf.is_dict(value):
        return {inner: _plain(value, inner, f"{key}.{inner}") for inner in value}
    if OmegaConf.is_list(value):
        return [_plain(value, at, key) for at in range(len(value))]
    if isinstance(value, str) and OmegaConf.is_interpolation(parent, name):
        return as_if_typed(key, value)
    return value


def _cause(error: BaseException) -> str:
    text = str(error).split("Config search path")[0].split("To append to your config")[0]
    if isinstance(error, OmegaConfBaseException):
        text = f"{error.full_key}: {text.splitlines()[0]}".removeprefix("None: ")
        text = re.sub(r'\w+ raised while resolving interpolation: "?(.*?)"?$', r"\1", text)
    elif isinstance(error.__cause__, OmegaConfBaseException):
        text += f" ({_cause(error.__cause__)})"
    return redact(decoded(" ".join(text.split())))[:400]
