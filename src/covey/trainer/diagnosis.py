"""Whether a run has learned and, if it has not, what its own numbers point to."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from covey.config.resolved import Config
from covey.storage.logs import Row
from covey.trainer.totals import Totals

_FEWEST_EPISODES = 5
_SURE = 2.0  # standard errors
_FEW_STEPS = 0.1  # of the learning rate's schedule
_COLLAPSED = 0.05  # of the first entropy
_BLIND = 0.1  # explained variance
_LARGE_KL = 0.1


class Diagnosis(NamedTuple):
    cause: str
    cure: str


def has_not_learned(totals: Totals) -> bool:
    """Whether its last episodes are no better than its first, beyond chance."""
    count = min(len(totals.first_scores), totals.episodes // 2)
    first, last = totals.first_scores[:count], list(totals.scores)[-count:]
    if count < _FEWEST_EPISODES:
        return False
    return statistics.fmean(last) - statistics.fmean(first) <= _SURE * _error(first, last)


def diagnose(config: Config, totals: Totals, rows: Sequence[Row], resume: str) -> Diagnosis:
    """The likeliest cause, from the rows of metrics that this sitting has logged."""
    return next(_diagnoses(config, totals, rows, resume))


def _diagnoses(
    config: Config, totals: Totals, rows: Sequence[Row], resume: str
) -> Iterator[Diagnosis]:
    values = config.values()
    scores, entropies, kls, explained = (
        [value for row in rows if (value := row.get(name)) is not None]
        for name in ("score", "entropy", "kl", "explained_variance")
    )
    if totals.steps < _FEW_STEPS * values.get("schedule_steps", 0):
        yield Diagnosis(
            f"{totals.steps:,} steps are few for {config.method.name}",
            f"{resume} --steps {values['schedule_steps']}",
        )
    if len(set(totals.score_range)) == 1 or len(set(totals.scores)) == 1:
        yield Diagnosis(
            "the episodes score alike whatever it tries, so it has found nothing better to repeat",
            "--set noise_color=1, whose random actions go further"
            if values.get("noise_color", 1) < 1
            else "a reward for coming closer to the goal, or a shorter way to it",
        )
    spread = _SURE * statistics.pstdev(totals.scores)
    if "lr" in values and scores[1:] and max(scores[1:]) > scores[-1] + spread:
        yield Diagnosis(
            f"it rose to {max(scores[1:]):,.4g} and fell back, as when steps are too large",
            f"--lr {values['lr'] / 3:.2g}",
        )
    if kls and statistics.median(kls) > _LARGE_KL:
        yield Diagnosis(
            f"each update changes the policy too much (a kl of {statistics.median(kls):.2g})",
            f"--lr {values['lr'] / 3:.2g}",
        )
    has_collapsed = entropies and 0 <= entropies[-1] < _COLLAPSED * entropies[0]
    if has_collapsed and "entropy_weight" in values:
        yield Diagnosis(
            f"the policy became sure too soon (entropy fell from {entropies[0]:.2g} to "
            f"{entropies[-1]:.2g})",
            f"--set entropy_weight={max(0.01, 5 * values['entropy_weight']):.2g}",
        )
    if explained and explained[-1] < _BLIND:
        has_memory = values["memory_traces"] or values["recurrent"]
        memory = "recurrent" if config.task.raw_spaces.has_images else "memory_traces"
        yield Diagnosis(
            "what it sees says next to nothing of what it will earn (an explained_variance of "
            f"{explained[-1]:.2f})",
            "adding to the observation what the reward depends on"
            if has_memory
            else f"--set {memory}=true, in case the past matters",
        )
    yield Diagnosis(
        "no number that it logged is out of the ordinary, so its actions may hardly matter",
        "`covey check` on the environment",
    )


def _error(first: Sequence[float], last: Sequence[float]) -> float:
    """Of the difference between their means."""
    return math.sqrt(sum(statistics.variance(scores) / len(scores) for scores in (first, last)))
