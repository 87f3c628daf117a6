"""An exploration bonus: extra reward that any method learns from, and no score counts."""

import inspect
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from covey.data.metrics import Metrics
from covey.data.rollout import Rollout
from covey.data.state import Component, State, optimizer_state
from covey.errors import InputError
from covey.exploration.pseudo_counts import DENSITY_MODELS, DensitySettings, PseudoCounts
from covey.optim import OptimizerSettings, Sync
from covey.spaces import Spaces
from covey.utils.settings import Need, key_setting, setting
from covey.utils.user_code import Plugin

_ANY = Need("bonus", "a --bonus", bool)
_OWN = Need("bonus", "a --bonus of your own", lambda name: name not in (None, *DENSITY_MODELS))


@dataclass(frozen=True)
class BonusSettings(DensitySettings):
    """An exploration bonus"""

    bonus_weight: float = key_setting(1.0, "Multiplies the bonus's reward.", low=0, needs=[_ANY])
    bonus_lr: float = setting(1e-3, "Adam's rate for its own loss.", above=0, high=10, needs=[_OWN])


class Bonus(Component):
    """Runs a density model or a user's bonus. Workers train a module's `loss` together."""

    def __init__(
        self,
        bonus: Plugin | str,
        spaces: Spaces,
        frame_stack: int,
        settings: BonusSettings,
        sync: Sync,
    ) -> None:
        self._weight = settings.bonus_weight
        self._bonus: Any
        if isinstance(bonus, str):
            self._name = bonus
            self._bonus = PseudoCounts(bonus, settings, spaces, frame_stack, sync)
        else:
            self._name, self._bonus = bonus.name, _instance_of(bonus, spaces)
        self._module = self._bonus if isinstance(self._bonus, nn.Module) else nn.Module()
        if not isinstance(bonus, str):  # a density model's kernel runs on the CPU
            self._module.to(torch.get_default_device())
        self._optimizer = None
        if hasattr(self._bonus, "loss"):
            weights = [
                parameter for parameter in self._module.parameters() if parameter.requires_grad
            ]
            if not weights:
                raise InputError(
                    f"The bonus {self._name} has a loss but no weights to train.",
                    "Make it a torch.nn.Module, or remove the loss.",
                )
            adam = OptimizerSettings(optimizer="adam", lr=settings.bonus_lr, max_grad_norm=10)
            self._optimizer = sync.optimizer(weights, adam)

    def update(self, rollout: Rollout) -> tuple[Tensor, Metrics]:
        """The [T, B] extra rewards, as judged before learning from this rollout."""
        if self._optimizer:
            self._optimizer.pull()
        with torch.no_grad():
            extra = torch.as_tensor(self._bonus.reward(rollout), dtype=torch.float32)
        if extra.shape != rollout.rewards.shape or not extra.isfinite().all():
            raise ValueError(
                f"The bonus {self._name} must return finite rewards shaped [T, B], here "
                f"{list(rollout.rewards.shape)}. It returned {extra}, shaped {list(extra.shape)}."
            )
        extra = self._weight * extra.to(rollout.rewards.device) * rollout.valid
        metrics = {"bonus": extra.mean().item()}
        if self._optimizer:
            loss = self._bonus.loss(rollout)
            self._optimizer.minimize(loss)
            metrics["bonus_loss"] = loss.item()
        return extra, metrics

    def state(self) -> State:
        buffers = State(summed=dict(self._module.named_buffers(prefix="bonus")))
        return buffers | optimizer_state(self._optimizer, "bonus.") if self._optimizer else buffers


def _instance_of(plugin: Plugin, spaces: Spaces) -> Any:
    """A class or a factory is given whichever of the two spaces it asks for by name."""
    bonus = plugin.target
    if isinstance(bonus, type) or (callable(bonus) and not hasattr(bonus, "reward")):
        offered = {"observation_space": spaces.observation, "action_space": spaces.action}
        wanted = inspect.signature(bonus).parameters
        bonus = plugin.build(**{name: space for name, space in offered.items() if name in wanted})
    if not hasattr(bonus, "reward"):
        raise InputError(f"The bonus {plugin.name} needs a method reward(rollout) -> [T, B].")
    return bonus
