"""Hydra's groups and their options, as they are on disk."""

import re
from pathlib import Path
from typing import Any

import yaml

from svmlab.errors import InputError

PRESETS = ("experiment", "sweep")
"""Groups whose options set any key. Every other group is a stage of a run."""


def conf_folder() -> Path:
    """Inside the package when it is installed from a wheel, else at the top of the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"


def options_by_group(user_folder: Path | None = None) -> dict[str, list[str]]:
    if user_folder and not user_folder.is_dir():
        raise InputError(
            f"{user_folder} is not a folder; give --config-dir one with your YAML files"
        )
    options: dict[str, list[str]] = {}
    for path in sorted(conf_folder().glob("*/[!_]*.yaml")):
        options.setdefault(path.parent.name, []).append(path.stem)
    if user_folder and user_folder != conf_folder():
        for group, names in options.items():
            for path in sorted((user_folder / group).rglob("[!_]*.yaml")):
                name = path.relative_to(user_folder / group).with_suffix("").as_posix()
                if name in names:  # Hydra would ignore it without a word
                    raise InputError(f"{path} has the name of a built-in option; rename it")
                names.append(name)
    return options


def check_package(user_folder: Path | None, group: str, option: str) -> None:
    """Without this header, Hydra puts a preset's keys in a section that nothing reads."""
    path = user_folder and group in PRESETS and user_folder / group / f"{option}.yaml"
    if path and path.is_file() and not re.match(rb"\s*#\s*@package", path.read_bytes()):
        raise InputError(f"{path} would set nothing; make its first line # @package _global_")


def root_config() -> dict[str, Any]:
    return dict(yaml.safe_load((conf_folder() / "config.yaml").read_text("utf-8")))


def default_options() -> dict[str, str]:
    entries = root_config()["defaults"]
    return {
        group: option
        for entry in entries
        if isinstance(entry, dict)
        for group, option in entry.items()
    }
