"""`covey sweep`: Optuna picks settings, and each trial is an ordinary run in its own process."""

from collections.abc import Callable
from pathlib import Path

from covey.errors import InputError
from covey.running import prepare_method
from covey.runs.config import Config
from covey.runs.files import writing
from covey.runs.folder import RunFolder, new_folder_names
from covey.runs.resolve import resolve
from covey.sweeping.referee import Referee, Sweep
from covey.sweeping.space import Dimension, default_search, read_space
from covey.sweeping.study import JOURNAL, judged, open_study
from covey.system import usable_cores
from covey.terminal import unbreakable_output

__all__ = ["Sweep", "sweep"]


def sweep(
    request: Sweep, trials: int, jobs: int | None, out: Path | None, say: Callable[[str], None]
) -> Path:
    """Run trials until there are `trials` in all, and return the file with the best settings."""
    settings = {**request.beneath, **request.given}
    config = resolve(request.env, request.env_args, settings)
    space = _checked_space(request, config)
    out = _claim(
        out or next(each for each in new_folder_names(request.env, "sweep") if not each.exists())
    )
    with RunFolder(out).locked() as folder, unbreakable_output():
        facts = {"env": config.task.source.name, "env_args": request.env_args, **settings}
        facts |= {"search": request.search, "seeds": request.seeds, "cluster": None}
        study = open_study(out, facts, config.seed, config.task.fingerprint)
        usual = {n: each.parameter_for(config.values().get(n)) for n, each in space.items()}
        if not study.trials:
            study.enqueue_trial({name: each for name, each in usual.items() if each is not None})
        jobs = jobs or max(1, usable_cores() // config.workers)
        say(f"Sweeping {', '.join(space)} of {config.run.method} on {config.task.source.name}.")
        say(
            f"Trials: {len(judged(study))} of {trials} done, {jobs} at a time. To go on after a "
            f"stop, repeat the command with --out {folder.shell_name}"
        )
        return Referee(request, settings, space, usual, study, folder, say).run(trials, jobs)


def _checked_space(request: Sweep, config: Config) -> dict[str, Dimension]:
    if twice := request.search.keys() & request.given.keys():
        raise InputError(f"{', '.join(twice)} is both given and searched. Leave one of them out.")
    usual = {k: v for k, v in default_search(config.method).items() if k not in request.given}
    space = read_space(request.search or usual, config.method)
    if not space:
        raise InputError("Every setting that a sweep would search is given. Add a --search.")
    prepare_method(config)
    for name in request.search:
        for corner in space[name].corners:
            resolve(
                request.env, request.env_args, {**request.beneath, **request.given, name: corner}
            )
    return space


def _claim(out: Path) -> Path:
    if not (out / JOURNAL).exists():
        if out.exists() and not (out.is_dir() and all(x.name == ".lock" for x in out.iterdir())):
            raise InputError(f"{out} is in use, and holds no sweep. Choose another --out.")
        with writing(out):
            out.mkdir(parents=True, exist_ok=True)
    return out
