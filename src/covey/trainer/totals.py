"""A run's running totals."""

import math
import statistics
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from covey.data.metrics import Metrics
from covey.envs.interfaces import Episode
from covey.storage.checkpoints import Checkpoint
from covey.storage.folder import SCORE_EPISODES
from covey.storage.logs import Row


class Totals:
    def __init__(self, origin: Checkpoint, scored_envs: Iterable[int] = ()) -> None:
        self.steps, self.episodes = origin.step, origin.episodes
        self.scores = deque(origin.scores, maxlen=SCORE_EPISODES)
        self.lengths = deque(origin.lengths, maxlen=SCORE_EPISODES)
        self.score_range, self.is_masked = list(origin.score_range), origin.is_masked
        self.first_scores = list(origin.first_scores)
        # Chosen beforehand, since the first episodes to end are the shortest. Later in a run, an
        # episode would show what it has learned.
        envs = [] if origin.step else list(islice(scored_envs, SCORE_EPISODES))
        self._firsts_owed = Counter({env: math.ceil(SCORE_EPISODES / len(envs)) for env in envs})
        self.info_seen: set[str] = set()
        self._metrics: defaultdict[str, list[float]] = defaultdict(list)
        self._last_row = (origin.step, origin.seconds)

    @property
    def score(self) -> float | None:
        """The mean raw return of the last 20 episodes, or of as many as there are."""
        return statistics.fmean(self.scores) if self.scores else None

    @property
    def settled_score(self) -> float:
        """The score once it rests on 20 episodes; until then, lower than any."""
        return statistics.fmean(self.scores) if len(self.scores) == SCORE_EPISODES else -math.inf

    @property
    def mean_length(self) -> float:
        return statistics.fmean(self.lengths) if self.lengths else math.inf

    def totals(self) -> dict[str, Any]:
        """Its part of a checkpoint."""
        names = ("scores", "lengths", "score_range", "first_scores")
        lists = {name: list(getattr(self, name)) for name in names}
        return {"step": self.steps, "episodes": self.episodes, "is_masked": self.is_masked, **lists}

    @property
    def has_news(self) -> bool:
        return self.steps > self._last_row[0]

    def add_episode(self, episode: Episode, log_info: Sequence[str], is_scored: bool) -> None:
        self.episodes += 1
        seen = [*self.score_range, episode.score]
        self.score_range = [min(seen), max(seen)]
        for name, value in zip(log_info, episode.info, strict=True):
            if value is not None:
                self.info_seen.add(name)
            if is_scored and isinstance(value, int | float):
                self._metrics[f"info/{name}"].append(value)
        if not is_scored:
            return
        if self._firsts_owed[episode.env]:
            self._firsts_owed[episode.env] -= 1
            self.first_scores.append(episode.score)
        self.scores.append(episode.score)
        self.lengths.append(episode.length)

    def add_update(self, steps: int, metrics: Metrics) -> None:
        self.steps += steps
        for name, value in metrics.items():
            if name in ("lr", "epsilon") or name.endswith("_lr"):  # a mean would lag the schedule
                self._metrics[name].clear()
            self._metrics[name].append(value)

    def take_row(self, seconds: float) -> Row:
        """The totals, and the mean of each of the method's metrics since the last row."""
        last_steps, last_seconds = self._last_row
        row: dict[str, float | None] = {
            "step": self.steps,
            "seconds": round(seconds, 3),
            "score": self.score,
            "episodes": self.episodes,
            "steps_per_second": round(
                (self.steps - last_steps) / max(seconds - last_seconds, 1e-3), 1
            ),
        }
        for name, values in self._metrics.items():
            mean = sum(values) / len(values)
            row.setdefault(name, mean if math.isfinite(mean) else None)
        self._metrics.clear()
        self._last_row = (self.steps, seconds)
        return row
