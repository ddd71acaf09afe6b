"""Fills in options from GRAPHTIDE_* variables and a TOML file. The command line wins, then variables, then the file."""

import argparse
import difflib
import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from graphtide.core.errors import InputError

PREFIX = "GRAPHTIDE_"
_TRUTH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
_SPELLINGS = {"seeds": "seed", "seed_sets": "seed_set", "inputs": "input"}


def complete(given: argparse.Namespace, parser: argparse.ArgumentParser) -> argparse.Namespace:
    """A copy of `given`, in which the options that were left out have their values from elsewhere."""
    actions = _actions(parser)
    arguments = argparse.Namespace(**vars(given))
    arguments.config = given.config or os.environ.get(f"{PREFIX}CONFIG") or None
    for origin, name, value in [*_variables(actions), *_file_entries(arguments.config, actions)]:
        if getattr(arguments, name) in (None, []):
            setattr(arguments, name, _convert(actions[name], value, origin))
    return arguments


def read_config(path: str | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the config file {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"the config file {path} is not TOML in UTF-8: {error}") from None


def default_state() -> Path:
    """Where runs on topics keep their state, in a folder for each cluster."""
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser() / "graphtide"


def misspelt_variables(parser: argparse.ArgumentParser) -> Iterator[str]:
    """Only near misses: Kubernetes sets variables with this prefix too."""
    known = [f"{PREFIX}{name.upper()}" for name in [*_actions(parser), *_SPELLINGS, "config"]]
    for name in os.environ:
        close = difflib.get_close_matches(name, known, 1, 0.92) if name.startswith(PREFIX) else []
        if close and name not in known:
            yield f"{name} is not an option, and is ignored: did you mean {close[0]}?"


def _actions(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    return {action.dest: action for action in parser._actions if action.dest not in ("help", "config", "kafka")}


def _variables(actions: Mapping[str, argparse.Action]) -> Iterator[tuple[str, str, object]]:
    for spelling, name in [*zip(actions, actions, strict=True), *_SPELLINGS.items()]:
        variable = f"{PREFIX}{spelling.upper()}"
        if not (text := os.environ.get(variable)):
            continue
        if _is_list(actions[name]) and text.startswith("["):
            try:
                yield variable, name, json.loads(text)
            except ValueError:
                raise InputError(f"{variable} begins with [ but is not a JSON list") from None
        else:
            yield variable, name, [node.strip() for node in text.split(",")] if name == "seed" else text


def _file_entries(path: str | None, actions: Mapping[str, argparse.Action]) -> Iterator[tuple[str, str, object]]:
    for key, value in read_config(path).items():
        name = key.replace("-", "_")
        name = _SPELLINGS.get(name, name)
        if name in actions:
            yield f"{key} in {path}", name, value
        elif name != "kafka":
            close = difflib.get_close_matches(name, actions, 1)
            hint = f": did you mean {close[0].replace('_', '-')}?" if close else ""
            raise InputError(f"{key} in {path} is not an option of this command{hint}")


def _is_list(action: argparse.Action) -> bool:
    return action.nargs == "*" or isinstance(action, argparse._AppendAction)


def _convert(action: argparse.Action, value: object, origin: str) -> object:
    if action.dest == "seed_set" and isinstance(value, dict):
        return [(name, nodes) for name, nodes in value.items()]
    if _is_list(action):
        return [_convert_one(action, entry, origin) for entry in (value if isinstance(value, list) else [value])]
    if action.dest == "columns" and isinstance(value, list | dict):
        value = ",".join(map(str, value) if isinstance(value, list) else (f"{k}={v}" for k, v in value.items()))
    return _convert_one(action, value, origin)


def _convert_one(action: argparse.Action, value: object, origin: str) -> object:
    text = str(value)
    try:
        if isinstance(value, list | dict) or (action.choices and text not in action.choices):
            raise ValueError
        if action.nargs == 0:
            return _TRUTH[text.lower()]
        return action.type(text) if callable(action.type) else text
    except (KeyError, ValueError, argparse.ArgumentTypeError):
        choices = ("true", "false") if action.nargs == 0 else action.choices
        raise InputError(
            f"{origin} cannot be {text!r}" + (f": use {' or '.join(choices)}" if choices else "")
        ) from None
