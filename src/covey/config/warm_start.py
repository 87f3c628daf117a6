"""`--init-from`: a new run that starts with a saved agent's weights and normalisers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from covey.envs.fitting import require_fit
from covey.errors import InputError
from covey.methods.registry import METHODS
from covey.nets import PolicySpec
from covey.storage.model_file import Model, open_model
from covey.utils.settings import flatten
from covey.utils.user_code import Plugin, is_bracketed


@dataclass(frozen=True)
class WarmStart:
    path: Path
    model: Model

    @classmethod
    def load(cls, path: str, plug_ins: Mapping[str, Any]) -> "WarmStart":
        model = open_model(Path(path), False, plug_ins.get("encoder"), plug_ins.get("method"))
        return cls(Path(path).absolute(), model)

    @property
    def method(self) -> Any:
        """The agent's method, if it can be had without importing anything more."""
        if isinstance(owner := self.model.spec.owner, Plugin):
            return owner.target if is_bracketed(owner.name) else owner.name
        return self.model.method if self.model.method in METHODS else None

    @property
    def encoder(self) -> Plugin | None:
        return self.model.spec.encoder

    @property
    def settings(self) -> dict[str, Any]:
        """The network and preprocessing, which the user then need not repeat."""
        spec, atari = self.model.spec, self.model.atari
        values = spec.network.binding() | flatten(spec.options) | (flatten(atari) if atari else {})
        if self.encoder and self.encoder.args:
            values["encoder_args"] = dict(self.encoder.args)
        return values

    def weights_for(self, spec: PolicySpec, given: Collection[str]) -> dict[str, Tensor]:
        """The policy must be the same. A critic gets what fits it, and learns the rest anew."""
        saved, weights = self.model.spec, self.model.policy.state_dict()
        require_fit("This run", spec.spaces, saved.spaces, self.model.env)
        with torch.random.fork_rng(devices=[]):
            wanted = spec.build().state_dict()
        changed = set(spec.network.breaks(saved.network)) - {"separate_critic"}
        if changed or _policy_shapes(wanted) != _policy_shapes(weights):
            changed |= {
                n for n, value in flatten(spec.options).items() if value != self.settings.get(n)
            }
            if asked := sorted(changed.intersection(given)):
                raise InputError(
                    f"This run's network differs from that of {self.path} in {', '.join(asked)}.",
                    "Leave that as the saved agent has it, or drop --init-from.",
                )
            raise InputError(
                f"This run's method or encoder has another network than the {self.model.method} "
                f"agent in {self.path}.",
                "Leave --method and --encoder out, or drop --init-from.",
            )
        if saved.network.separate_critic and not spec.network.separate_critic:
            weights = {n: tensor for n, tensor in weights.items() if "critic.linear" not in n}
        # A new separate critic starts as a copy of the layers that the old one shared.
        found = {
            name: weights.get(name, weights.get(name.removeprefix("critic_"))) for name in wanted
        }
        return {
            name: tensor
            for name, tensor in found.items()
            if tensor is not None and tensor.shape == wanted[name].shape
        }


def _policy_shapes(tensors: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items() if not name.startswith("critic")}
