"""Hydra's groups and their options, as they are on disk."""

from pathlib import Path

import yaml

from svmlab.errors import InputError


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
    is_separate = user_folder and user_folder != conf_folder()
    for path in sorted(user_folder.glob("*/[!_]*.yaml")) if user_folder and is_separate else ():
        if path.stem in options.get(path.parent.name, ()):  # Hydra would ignore it without a word
            raise InputError(f"{path} has the name of a built-in option; rename it")
        options.get(path.parent.name, []).append(path.stem)
    return options


def default_options() -> dict[str, str]:
    entries = yaml.safe_load((conf_folder() / "config.yaml").read_text("utf-8"))["defaults"]
    return {
        group: option
        for entry in entries
        if isinstance(entry, dict)
        for group, option in entry.items()
    }
