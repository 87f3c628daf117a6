"""`covey sweep`: Optuna picks settings, and each trial is an ordinary run in its own process."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from covey.config.catalogue import settings_by_group
from covey.config.resolve import resolve
from covey.config.resolved import Config
from covey.errors import InputError
from covey.methods.registry import built_in_methods
from covey.storage.config_file import ConfigFile
from covey.storage.files import writing
from covey.storage.folder import RunFolder, new_folder_names
from covey.tools.sweep.scheduler import Sweep, TrialScheduler
from covey.tools.sweep.space import Dimension, default_search, read_space
from covey.tools.sweep.study import JOURNAL, judged, open_study
from covey.trainer.runner import prepare_method
from covey.utils.system import usable_cores
from covey.utils.terminal import unbreakable_output

__all__ = ["Sweep", "sweep"]


def sweep(
    request: Sweep, trials: int, jobs: int | None, out: Path | None, say: Callable[[str], None]
) -> Path:
    """Run trials until there are `trials` in all, and return the file with the best settings."""
    asked = {**request.beneath, **request.given}
    settings, config = _shared_by_trials(request, asked, out)
    space = _checked_space(request, settings, config)
    out = _claim(
        out or next(path for path in new_folder_names(request.env, "sweep") if not path.exists())
    )
    with RunFolder(out).locked() as folder, unbreakable_output():
        facts = {"env": config.task.source.name, "env_args": request.env_args, **asked}
        facts |= {"search": request.search, "seeds": request.seeds, "cluster": None}
        study = open_study(out, facts, config.seed, config.task.fingerprint)
        usual = {
            n: dimension.parameter_for(config.values().get(n)) for n, dimension in space.items()
        }
        if not study.trials:
            study.enqueue_trial({name: value for name, value in usual.items() if value is not None})
        jobs = jobs or max(1, usable_cores() // config.workers)
        say(f"Sweeping {', '.join(space)} of {config.run.method} on {config.task.source.name}.")
        say(
            f"Trials: {len(judged(study))} of {trials} done, {jobs} at a time. To go on after a "
            f"stop, repeat the command with --out {folder.shell_name}"
        )
        return TrialScheduler(request, settings, space, usual, study, folder, say).run(trials, jobs)


def _shared_by_trials(
    request: Sweep, asked: Mapping[str, Any], out: Path | None
) -> tuple[dict[str, Any], Config]:
    """Trials are compared, so they have one method and one fixed budget."""
    settings, excused = dict(asked), {*request.inherited, *_needing(request.search)}
    if settings.get("patience"):
        settings.pop("time", None)
    if not settings.keys() & {"steps", "time"} or settings.get("patience"):
        settings["patience"] = 0
    earlier = sorted(out.glob("trial-*/**/config.toml")) if out else []
    if earlier and "method" not in settings:
        settings["method"] = ConfigFile.read(earlier[0]).settings.get("method")
    config = resolve(request.env, request.env_args, settings, excused, searched=request.search)
    return settings | {"method": settings.get("method") or config.run.method}, config


def _checked_space(
    request: Sweep, shared: Mapping[str, Any], config: Config
) -> dict[str, Dimension]:
    if twice := request.search.keys() & request.given.keys():
        raise InputError(
            f"{', '.join(twice)} is both given and searched.", "Leave one of them out."
        )
    settled = {*request.given, *config.unused}
    usual = {k: v for k, v in default_search(config.method).items() if k not in settled}
    space = read_space(request.search or usual, config.method)
    if not space:
        raise InputError("Every setting that a sweep would search is given.", "Add a --search.")
    prepare_method(config)
    for name in request.search:
        excused = shared.keys() - {name} | _needing(request.search)
        for corner in space[name].corners:
            values = {**shared, name: corner}
            resolve(request.env, request.env_args, values, excused, is_pinned=True)
    return space


def _needing(searched: Collection[str]) -> set[str]:
    """The settings whose effect depends on one of those."""
    settings = (s for _, _, group in settings_by_group(built_in_methods()) for s in group)
    return {s.name for s in settings if any(need.name in searched for need in s.needs)}


def _claim(out: Path) -> Path:
    if not (out / JOURNAL).exists():
        if out.exists() and not (out.is_dir() and all(x.name == ".lock" for x in out.iterdir())):
            raise InputError(f"{out} is in use, and holds no sweep.", "Choose another --out.")
        with writing(out):
            out.mkdir(parents=True, exist_ok=True)
    return out
