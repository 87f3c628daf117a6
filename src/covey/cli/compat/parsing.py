"""Telling which tool a command was written for, and reading its flags and config file."""

import argparse
import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

from covey.cli.compat.draft import Draft, Tool
from covey.cli.compat.guesses import spelling_of
from covey.cli.compat.tools import TOOLS
from covey.errors import InputError, unknown

_LARGEST_CONFIG = 100_000  # characters


def tool_of(arguments: Sequence[str], own_flags: Sequence[str]) -> Tool | None:
    words = [part for argument in arguments for part in _split(argument)]
    owners = {
        word: fitting
        for word in words
        if word[:1] == "-" and (fitting := [tool for tool in TOOLS if word in tool.spellings])
    }
    for flag, value in pairwise(words):
        if flag == "--config" and (fitting := [tool for tool in TOOLS if _reads(tool, value)]):
            owners[f"--config {value}"] = fitting
    if not owners:
        return None
    tools = [tool for tool in TOOLS if all(tool in value for value in owners.values())]
    if guess := _guess_among(words, owners, tools):
        cure = spelling_of(guess, own_flags) or "See `covey train --help`."
        for tool in (owner for owner in owners[guess] if owner.marks):
            cure += f" If this is {tool.name}'s command, add --preset {tool.name}."
        raise InputError(f"There is no flag {guess}. {cure}")
    if len(tools) == 1:
        return tools[0]
    whose = "; ".join(
        f"{word} is {' or '.join(tool.name for tool in fitting)}'s"
        for word, fitting in owners.items()
    )
    if not tools:
        raise InputError(f"These flags belong to different tools: {whose}.", "Keep to one tool's.")
    raise InputError(
        f"{whose}, and means something else to each.",
        "Name the environment with no flag, as in `covey train CartPole-v1`. For an old tool's "
        "run, add one of that tool's other flags.",
    )


def _guess_among(
    words: Sequence[str],
    owners: Mapping[str, Sequence[Tool]],
    tools: Sequence[Tool],
) -> str | None:
    """An old flag in what is otherwise covey's own command. It must not bring its tool's preset."""
    flags = dict(pairwise(words))
    if any(flags.get("--preset") == tool.name for tool in tools):
        return None
    if any(" " in word or word in tool.marks for word in owners for tool in TOOLS):
        return None
    switches = {name for tool in TOOLS for name, flag in tool.spellings.items() if not flag.values}
    # Only a tool with marks takes its environment as covey does, with no flag.
    names_env = any(
        word[:1] != "-" and (before[:1] != "-" or before in switches)
        for before, word in pairwise(["", *words])
    )
    is_ours = names_env or "--config" in flags or all(tool.marks for tool in tools)
    return next(iter(owners)) if is_ours and (tools or names_env) else None


def read_command(tool: Tool, arguments: Sequence[str], own_flags: Sequence[str]) -> Draft:
    parser = _Parser(add_help=False, allow_abbrev=False, argument_default=argparse.SUPPRESS)
    parser.add_argument("ENV", nargs="?")
    for name in own_flags:
        parser.add_argument(name, dest=name, action="append")
    for flag in (flag for flag in tool.flags if flag.name[0] == "-"):
        kinds: dict[int | str, dict[str, Any]] = {
            0: {"action": "store_true"},
            1: {},
            "?": {"nargs": "?", "const": True},
        }
        parser.add_argument(
            *flag.spellings.split(), dest=flag.name, **kinds.get(flag.values, {"nargs": "+"})
        )
    parsed, strange = parser.parse_known_args(arguments)
    if strange:
        known = [name for name in (*tool.spellings, *own_flags) if name[0] == "-"]
        cure = f"It is neither {tool.name}'s nor covey's. The manual's \"Moving over\" lists them."
        raise unknown("argument", _split(strange[0])[0], known, cure)

    old = vars(parsed)
    env, own = old.pop("ENV", None), {name: old.pop(name) for name in own_flags if name in old}
    typed = {part for argument in arguments for part in _split(argument)[:1]}
    places = {f.name: name for name, f in tool.spellings.items() if name in typed}
    places = {name: name for name in old} | places
    config = old.pop("--load_config", None)
    if not config and _reads(tool, own.get("--config", [""])[-1]):
        config = own.pop("--config")[-1]
    if config:
        values, keys = _read_config(tool, Path(config))
        old, places = values | old, keys | places
    return Draft(tool, old, own, env, places)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}.")


def _split(argument: str) -> list[str]:
    return argument.split("=", 1) if argument.startswith("--") else [argument]


def _reads(tool: Tool, file: str) -> bool:
    return Path(file).suffix.lower() in tool.config_suffixes


def _read_config(tool: Tool, path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """Values as if they had been typed as flags, and where each stands."""
    keys = {name[2:]: flag for name, flag in tool.spellings.items() if name[:2] == "--"}
    keys |= {name: flag for name, flag in tool.spellings.items() if name[0] != "-"}
    keys.pop("load_config", None)
    values, places = {}, dict[str, str]()
    for key, value in _pairs_in(path):
        if (flag := keys.get(key)) is None:
            cure = f"{path} is read as {tool.name}'s config. covey's own are TOML."
            raise unknown("key", str(key), keys, cure)
        if flag.name in places:
            raise InputError(f"{path} gives {key} twice.", "Keep one.")
        place = places[flag.name] = f"{key} in {path}"
        items = value if isinstance(value, list) else [value]
        if value is None or not str(value).strip():
            raise InputError(f"{place} has no value.", "Give it one, or remove it.")
        if not all(isinstance(item, str | int | float) for item in items):
            raise InputError(f"{place} must be a number or a word, or a plain list of those.")
        if flag.values == 0 and not isinstance(value, bool):
            raise InputError(f"{place} must be true or false, not {value!r}.")
        if value or flag.values != 0:
            values[flag.name] = value if isinstance(value, list) else str(value).strip()
    return values, places


def _pairs_in(path: Path) -> list[tuple[Any, Any]]:
    """In order and with repeats, which a dictionary would hide."""
    import yaml

    from covey.storage.files import read_text

    text = read_text(path)
    if len(text) > _LARGEST_CONFIG:
        raise InputError(
            f"{path} is too long for a config: the most is {_LARGEST_CONFIG:,} characters."
        )
    kind = "JSON" if path.suffix.lower() == ".json" else "YAML"
    try:
        if kind == "JSON":
            pairs = json.loads(text, object_pairs_hook=tuple)
            if isinstance(pairs, tuple):
                return list(pairs)
        else:
            loader = yaml.SafeLoader(text)
            if isinstance(root := loader.get_single_node(), yaml.MappingNode):
                return [(str(k.value), loader.construct_object(v, True)) for k, v in root.value]
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise InputError(f"{path} is not valid {kind}: {reason}.", "Correct it there.") from None
    raise InputError(
        f"{path} holds no settings.", f"It should give a value for each key, in {kind}."
    )
