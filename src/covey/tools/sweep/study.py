"""A sweep's folder: Optuna's journal, a run folder for each trial, and the best settings."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from covey.errors import InputError
from covey.storage.files import require_known_format, writing
from covey.utils.settings import as_typed

FORMAT_VERSION = 1
JOURNAL = "sweep.jsonl"

_RANDOM_TRIALS = 6  # before the sampler follows the results
_UNPRUNED_TRIALS = 3
_UNPRUNED_RUNGS = 2


class _HeldAlready:
    """The folder's own lock guards the journal. Optuna's is a file, which a kill would leave."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def open_study(
    folder: Path, request: Mapping[str, Any], seed: int, fingerprint: str = ""
) -> optuna.Study:
    """Begin a sweep in a locked folder, or go on with one that had the same `request`."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    journal = folder / JOURNAL
    with writing(journal), journal.open("a+b") as file:
        file.seek(0)
        file.truncate(file.read().rfind(b"\n") + 1)  # a line torn by a kill
    try:
        study = optuna.create_study(
            study_name="covey",
            storage=JournalStorage(JournalFileBackend(str(journal), _HeldAlready())),  # type: ignore[arg-type]
            pruner=optuna.pruners.MedianPruner(_UNPRUNED_TRIALS, _UNPRUNED_RUNGS + 1),
            direction="maximize",
            load_if_exists=True,
        )
    except (ValueError, LookupError) as error:
        raise InputError(f"{journal} is damaged ({error}).", "Sweep into another --out.") from None
    request = json.loads(json.dumps(request, default=str))
    if "covey" not in study.user_attrs:
        facts = {"format_version": FORMAT_VERSION, "seed": seed, "request": request}
        study.set_user_attr("covey", facts | {"fingerprint": fingerprint})
    facts = study.user_attrs["covey"]
    require_known_format(journal, facts["format_version"], FORMAT_VERSION)
    for name in sorted(request.keys() | facts["request"].keys()):
        if (now := request.get(name)) != (then := facts["request"].get(name)):
            raise InputError(
                f"The sweep in {folder} had {name} {_shown(then)}, and now it is {_shown(now)}.",
                "Repeat its command to go on, or choose another --out.",
            )
    if fingerprint and facts.get("fingerprint", fingerprint) != fingerprint:
        raise InputError(
            f"The environment's code has changed since the sweep in {folder} began, so its trials "
            "cannot be ranked against new ones.",
            "Choose another --out, or undo the edit.",
        )
    # Seeded anew, or a resumed sweep would draw its first trials again.
    study.sampler = optuna.samplers.TPESampler(
        n_startup_trials=_RANDOM_TRIALS, seed=(facts["seed"] + len(study.trials)) % 2**32
    )
    for trial in study.get_trials(states=[TrialState.RUNNING]):  # cut off, so done again
        study.tell(trial.number, state=TrialState.FAIL)
        study.enqueue_trial(trial.system_attrs.get("fixed_params", {}) | trial.params)
    return study


def judged(study: optuna.Study) -> list[FrozenTrial]:
    """The trials that count towards --trials: all but those that a stop cut off."""
    ends = (TrialState.COMPLETE, TrialState.PRUNED)
    return [trial for trial in study.trials if trial.state in ends or "failure" in trial.user_attrs]


def ranked(study: optuna.Study) -> list[FrozenTrial]:
    """The complete trials, best first."""
    complete = study.get_trials(states=[TrialState.COMPLETE])
    return sorted(complete, key=lambda x: (x.value, x.user_attrs["mean_score"]), reverse=True)


def _shown(value: Any) -> str:
    return "unset" if value in (None, {}, []) else as_typed(value)
