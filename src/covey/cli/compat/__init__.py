"""Commands written for the tools that covey replaces, as covey's own. `tools.py` has the tables."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from covey.cli.compat.draft import Draft
from covey.cli.compat.parsing import read_command, tool_of
from covey.errors import InputError
from covey.storage.config_file import ConfigFile
from covey.storage.files import unused_name
from covey.storage.folder import RunFolder
from covey.utils.settings import as_typed, parse_value

_OF_RESUME = ("--steps", "--time", "--target-score", "--workers", "--device", "--cluster", "--set")


class Translation(NamedTuple):
    command: list[str]
    lines: list[str]
    """What to tell the user."""


def translate(arguments: Sequence[str], own_flags: Sequence[str]) -> Translation | None:
    """What `covey train` should do with these arguments, unless they are all its own."""
    if (tool := tool_of(arguments, own_flags)) is None:
        return None
    draft = read_command(tool, arguments, own_flags)
    for flag in tool.flags:
        if flag.name in draft.old:
            draft.apply(flag, flag.meaning)
    tool.finish(draft)
    if draft.resumes_by_itself and draft.command == "train" and "--out" not in draft.own:
        draft.command = "resume" if Path(draft.folder or "", "config.toml").exists() else "train"
    command = _training(draft, own_flags) if draft.command == "train" else _continuing(draft)
    lines = [f"That command is {tool.name}'s. In covey it is:", f"  covey {shlex.join(command)}"]
    return Translation(command, lines + [f"Note: {note}" for note in draft.notes])


def _training(draft: Draft, own_flags: Sequence[str]) -> list[str]:
    if not draft.env:
        raise InputError("Name the game too, as in: covey train Pong-v0 FLAGS")
    _drop_what_cannot_apply(draft)
    settings = {"preset": draft.tool.name, "seed": draft.tool.seed, **draft.settings}
    settings |= {"env": None, "out": draft.folder}
    if "--seeds" in draft.own:
        settings["seed"] = None
    if "--time" in draft.own:
        settings["steps"] = None
    overridden = {pair.partition("=")[0].strip() for pair in draft.own.get("--set", [])}
    command = ["train", draft.env]
    for name, value in settings.items():
        flag = f"--{name.replace('_', '-')}"
        if value is not None and flag not in draft.own and name not in overridden:
            text = as_typed(value)
            command += [flag, text] if flag in own_flags else ["--set", f"{name}={text}"]
    command += draft.cap_flags()
    if draft.wants_window or draft.wants_video:
        draft.notes.append("Training shows nothing. Beside it, run: covey watch RUN --follow")
    draft.notes.append(f"Unlike in the tool, {draft.tool.departures}.")
    return command + _spelled_out(draft.own)


def _drop_what_cannot_apply(draft: Draft) -> None:
    from covey.config.catalogue import ignored_settings, settings_of
    from covey.config.layers import Layers
    from covey.methods.registry import find_method

    method, layers = find_method(draft.method), Layers()
    layers.add_preset(draft.tool.name, method, ["any", *["atari"] * draft.on_atari])
    pairs = (pair.partition("=") for pair in draft.own.get("--set", []))
    own = {name.strip(): parse_value(text.strip()) for name, _, text in pairs}
    own |= {flag[2:]: draft.own[flag][-1] for flag in ("--bonus", "--sync") if flag in draft.own}
    values = layers.values | draft.settings | method.fixed | own
    known = {"env", *settings_of(method, draft.on_atari)} - ignored_settings(method, values).keys()
    idle = [flag for flag in draft.old if flag not in draft.used]
    for name, value in list(draft.settings.items()):
        if name not in known or method.fixed.get(name, value) != value:
            idle.append(draft.sources[name])
            del draft.settings[name]
    for flag in filter(None, dict.fromkeys(idle)):
        draft.say(flag, f"has no effect on {method.name} on {draft.env} here, and is left out")


def _continuing(draft: Draft) -> list[str]:
    """`resume`, `eval` or `watch`, of a run that has its settings already."""
    run = _find_run(draft)
    kept = _OF_RESUME if draft.command == "resume" else ("--seed",)
    flags = {flag: values for flag, values in draft.own.items() if flag in kept}
    for name in ("steps", "workers") if draft.command == "resume" else ():
        if name in draft.settings:
            flags.setdefault(f"--{name}", [as_typed(draft.settings.pop(name))])
    idle = [
        draft.places[draft.sources[n]]
        for n in draft.settings
        if n not in ("env", "method") and draft.sources.get(n)
    ]
    idle += [draft.places[flag] for flag in draft.old if flag not in draft.used]
    idle += [flag for flag in draft.own if flag not in (*kept, "--out")]
    if idle:
        draft.notes.append(
            f"The run keeps its settings, so left out are: {', '.join(dict.fromkeys(idle))}."
        )
    env, config = draft.named_env or draft.settings.get("env"), RunFolder(run).config
    trained_on = ConfigFile.read(config).env if config.exists() else None
    if env and not (trained_on or "").endswith(env):  # a file's name is saved with its whole path
        if draft.command == "resume" and trained_on:
            raise InputError(
                f"{run} holds a run of {trained_on}, not {env}.", "Use another folder."
            )
        flags["--env"] = [env]
    if draft.command == "resume":
        if draft.wants_window or draft.wants_video:
            draft.notes.append("Training shows nothing. Beside it, run: covey watch RUN --follow")
        return ["resume", str(run), *_spelled_out(flags)]

    if draft.episodes is not None:
        flags["--episodes"] = [str(draft.episodes)]
    if draft.wants_video:
        flags["--video"] = [str(unused_name((run if run.is_dir() else Path()) / "video.mp4"))]
        draft.notes += ["For a window, leave out --video."] * draft.wants_window
    name = "watch" if draft.wants_video or draft.wants_window else "eval"
    return [name, str(run), *_spelled_out(flags), *["--sample"] * draft.samples]


def _find_run(draft: Draft) -> Path:
    """The one named, or else the newest under runs/ that the same old command would have made."""
    if named := draft.own.get("--out", [draft.folder])[-1]:
        if Path(named).suffix != ".pkl":
            return Path(named)
        if Path(named).with_name("config.toml").exists():
            return Path(named).parent
        raise InputError(
            f"{named} is a pickle, which covey never loads.", "Give a covey run's folder."
        )
    env = draft.named_env or draft.settings.get("env")
    for file in sorted(Path("runs").glob("*/config.toml"), key=lambda path: -path.stat().st_mtime):
        with suppress(InputError):
            config = ConfigFile.read(file)
            recipe = (config.settings.get("preset"), config.settings.get("method"))
            if recipe == (draft.tool.name, draft.method) and env in (None, config.env):
                return file.parent
    raise InputError(
        f"That is {draft.tool.name}'s way to go on from a saved agent, but runs/ has no "
        f"{draft.method} run{f' of {env}' * bool(env)} from its commands. covey cannot read its "
        "checkpoints.",
        "Train one first, or use covey eval, watch or resume with a run's folder.",
    )


def _spelled_out(flags: dict[str, list[str]]) -> list[str]:
    return [word for flag, values in flags.items() for value in values for word in (flag, value)]
