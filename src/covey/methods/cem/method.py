"""The cross-entropy method (Rubinstein 1999), with extra noise (Szita and Lőrincz 2006).

Candidates' weights are drawn from Normal(m, σ²), and each plays one episode. m and σ then become
the mean and deviation of the best few. The run's first environment plays m itself, which is what
is scored and saved; every other has an equal share of the population.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from covey.data.metrics import Metrics
from covey.data.rollout import Rollout, states_before
from covey.data.state import State
from covey.errors import SettingError
from covey.methods.base import SYNCHRONOUS, Method, MethodSettings
from covey.methods.cem.population import Population
from covey.nets import Actor
from covey.nets.policy import Choice
from covey.optim import OptimizerSettings
from covey.spaces import Observations
from covey.utils.settings import declared, key_setting, setting


@dataclass(frozen=True)
class CEMSettings(MethodSettings):
    """The cross-entropy method"""

    population: int = key_setting(
        50, "Candidates in a generation, rounded up to share them out evenly.", low=2, high=100_000
    )
    elite_share: float = key_setting(0.25, "The share that the next is fitted to.", above=0, high=1)
    search_std: float = key_setting(1.0, "The first σ of every weight.", above=0)
    extra_noise: float = key_setting(0.1, "Added to σ, so that it does not shrink too soon.", low=0)
    noise_decay: float = setting(1.0, "That noise is divided by 1 + this * generation.", low=0)
    mean_rate: float = setting(
        1.0, "m moves this share of the way to the elites' mean.", above=0, high=1
    )
    same_starts: bool = setting(
        True,
        "Give every environment the same seeds, and judge a candidate against those that played "
        "beside it, so that a lucky start earns nothing.",
    )


def fit_elites(candidates: Tensor, scores: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """The mean and deviation of the best [N, weights] candidates, one at least."""
    ranking = scores.argsort(descending=True, stable=True)
    elites = candidates[ranking[: max(1, round(share * len(scores)))]]
    return elites.mean(0), elites.std(0, correction=0)


class CEM(Method):
    """The cross-entropy method, a search over weights (Szita and Lőrincz 2006).

    An episode cannot wait for the others to end, so an environment that has played its share goes
    on with a spare candidate. If that is still playing at the refit, it joins the next generation.
    """

    Settings, sync_modes, observes_first = CEMSettings, SYNCHRONOUS, True
    fixed_settings: ClassVar = {"separate_critic": False, "recurrent": False}
    needs_whole_episodes = True
    ignored_settings = (
        *("noise_color", "novelty"),
        "gamma",
        "normalize_returns",
        *(unused.name for unused in declared(OptimizerSettings)),
    )
    settings: CEMSettings

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        spec, settings = self.spec, self.settings
        if (players := spec.envs * spec.workers - 1) < 1:
            raise SettingError(
                "envs_per_worker",
                "cem plays its mean in one environment and candidates in the others, so it needs "
                "two at least.",
                "Raise --envs-per-worker.",
            )
        [optimizer] = self.optimizer.members.values()
        self._population = Population(self.network, optimizer.parameters)
        self.mean = optimizer.weights
        # Neither the critic nor the noise of a continuous action has any say in what is played.
        names = {weight: name for name, weight in self.network.named_parameters()}
        kinds = [(names[parameter], parameter.numel()) for parameter in optimizer.parameters]
        is_critic = torch.cat([torch.full((n,), name.startswith("critic")) for name, n in kinds])
        is_noise = torch.cat([torch.full((n,), name.endswith("log_std")) for name, n in kinds])
        self._is_searched = ~is_critic & ~is_noise
        self.mean[is_critic if spec.first_weights else ~is_noise] = 0
        self.std = settings.search_std * self._is_searched.float()

        self._seed, self._generation = torch.randint(2**62, ()), torch.zeros((), dtype=torch.int64)
        self._share = math.ceil(settings.population / players)
        self._noise = self._draw_noise()
        """[B, share + 1, weights]: each candidate is m + σ times this. The last is the spare."""
        self._scores = torch.zeros(spec.envs, self._share + 1, dtype=torch.float64)
        self._played = torch.zeros(spec.envs, dtype=torch.int64)

    @classmethod
    def wants_same_starts(cls, settings: CEMSettings) -> bool:
        return settings.same_starts

    def actor(self, step: int) -> Actor:
        return _Candidates(self._population, self.candidates(), self._played)

    def is_scored(self, env: int) -> bool:
        return env == 0

    def candidates(self) -> Tensor:
        return self.mean + self.std * self._noise

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self._add_up(rollout)
        metrics = {"generation": self._generation.item(), "search_std": self._mean_std()}
        if torch.cat(self.sync.gather(self._played))[1:].min() < self._share:
            return metrics
        return metrics | self._refit(~rollout.reset[-1])

    def state(self) -> State:
        common = {"std": self.std, "seed": self._seed, "generation": self._generation}
        own = {"noise": self._noise, "scores": self._scores, "played": self._played}
        return super().state() | State(replicated=common, private=own)

    def _add_up(self, rollout: Rollout) -> None:
        scores, played, envs = self._scores.numpy(), self._played.numpy(), np.arange(len(self.envs))
        begins = (states_before(rollout)[:-1, :, 0] == 0).numpy()
        rows = zip(begins, rollout.rewards.numpy(), rollout.reset.numpy(), strict=True)
        for is_new, rewards, is_over in rows:
            scores[envs, played] = np.where(is_new, 0, scores[envs, played]) + rewards
            np.minimum(played + is_over, self._share, out=played)

    def _refit(self, is_playing: Tensor) -> Metrics:
        settings, candidates = self.settings, self.candidates()
        everyone, scores = (
            torch.cat(self.sync.gather(ours[:, :-1]))[1:] for ours in (candidates, self._scores)
        )
        merits = scores
        if settings.same_starts and len(scores) > 1:
            merits = ((scores - scores.mean(0)) / scores.std(0)).nan_to_num(0.0, 0.0, 0.0)
        mean, std = fit_elites(everyone.flatten(0, 1), merits.flatten(), settings.elite_share)
        noise = settings.extra_noise / (1 + settings.noise_decay * self._generation.item())
        self.mean.lerp_(mean.where(self._is_searched, self.mean), settings.mean_rate)
        self.std.copy_((std + noise) * self._is_searched)
        self._generation += 1

        self._noise.copy_(self._draw_noise())
        is_playing = is_playing & (torch.tensor(self.envs) > 0)
        spares = (candidates[is_playing, -1] - self.mean) / self.std
        self._noise[is_playing, 0] = spares.nan_to_num(0.0, 0.0, 0.0)
        self._scores[:, 0] = self._scores[:, -1]
        self._played.zero_()
        return {"population_score": scores.mean().item(), "best_score": scores.max().item()}

    def _draw_noise(self) -> Tensor:
        """It depends on the environment's number, and not on how workers share them out."""
        shape, seed = (self._share + 1, len(self.mean)), (int(self._seed), int(self._generation))
        rngs = {env: np.random.default_rng((*seed, env)) for env in self.envs}
        draws = [rng.standard_normal(shape, np.float32) * (env > 0) for env, rng in rngs.items()]
        return torch.from_numpy(np.stack(draws))

    def _mean_std(self) -> float:
        return self.std[self._is_searched].mean().item()


class _Candidates:
    """Plays one rollout. Its state is 1 once an episode has begun."""

    def __init__(self, population: Population, candidates: Tensor, played: Tensor) -> None:
        self._population, self._candidates = population, candidates
        self._playing, self._has_acted = played.clone(), False

    def initial_state(self, batch: int) -> Tensor:
        return torch.zeros(batch, 1)

    def act(
        self, observations: Observations, state: Tensor, rng: np.random.Generator | None
    ) -> Choice:
        is_new, (batch, slots, _) = state[:, 0] == 0, self._candidates.shape
        if not self._has_acted or is_new.any():
            # Episodes that ended with the last rollout have been counted.
            self._playing.add_(is_new & self._has_acted).clamp_(max=slots - 1)
            self._population.take(self._candidates[torch.arange(batch), self._playing])
            self._has_acted = True
        actions = self._population.act(observations).numpy()
        return Choice(actions, np.zeros(batch, np.float32), torch.ones(batch, 1))
