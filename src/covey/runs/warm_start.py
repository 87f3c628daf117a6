"""`--init-from`: a new run that starts with a saved agent's weights and normalisers."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from covey.envs.fitting import require_fit
from covey.errors import InputError
from covey.methods.registry import METHODS
from covey.nets import Blueprint
from covey.runs.model_file import Model, open_model, shapes_of
from covey.settings import flatten
from covey.user_code import Plugin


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
        owner = self.model.blueprint.head_owner
        if owner:
            return owner.target if owner.name.startswith("<") else owner.name
        return self.model.method if self.model.method in METHODS else None

    @property
    def encoder(self) -> Plugin | None:
        return self.model.blueprint.encoder

    @property
    def settings(self) -> dict[str, Any]:
        """The network and preprocessing, which the user then need not repeat."""
        model, planning = self.model, self.model.blueprint.planning
        values = model.blueprint.network.binding() | (flatten(model.atari) if model.atari else {})
        if model.blueprint.variant:
            values |= flatten(model.blueprint.variant.settings)
        if planning:
            values[f"max_{planning.kind}"] = planning.longest
        if self.encoder and self.encoder.args:
            values["encoder_args"] = dict(self.encoder.args)
        return values

    def weights_for(self, blueprint: Blueprint) -> dict[str, Tensor]:
        saved = self.model.blueprint
        require_fit("This run", blueprint.spaces, saved.spaces, self.model.env)
        weights = self.model.policy.state_dict()
        with torch.random.fork_rng(devices=[]):
            wanted = blueprint.build().state_dict()
        changed = blueprint.network.breaks(saved.network)
        if changed or shapes_of(wanted) != shapes_of(weights):
            cause = ", ".join(changed) or "its method or encoder"
            raise InputError(
                f"This run's network differs from that of {self.path} ({self.model.method}) in "
                f"{cause}. Leave that as the saved agent has it, or drop --init-from."
            )
        return weights
