"""A whole agent in one safetensors file: tensors, and one JSON string that describes them."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from covey.envs.atari.settings import AtariSettings
from covey.envs.fitting import require_fit
from covey.envs.games.game import Game
from covey.envs.task import policy_spaces
from covey.errors import InputError, SettingError
from covey.methods.registry import MethodEntry, owner_of_kind
from covey.methods.teams import of_team
from covey.nets import NetworkSettings, Policy, PolicySpec
from covey.runtime.job import Rollback
from covey.spaces import Spaces
from covey.spaces.serialization import describe_space, rebuild_spaces
from covey.storage.config_file import ConfigFile
from covey.storage.files import require_known_format, write_atomically
from covey.storage.folder import RunFolder
from covey.storage.migrations import upgrade_description, upgrade_policy
from covey.storage.origin import followed
from covey.utils.arguments import decode_arguments, encode_arguments, shareable, withheld_names
from covey.utils.settings import build, flatten
from covey.utils.user_code import Plugin, find_plugin
from covey.version import __version__

FORMAT_VERSION = 2
_LARGEST_ATARI_SCREEN = 256 * 256 * 3

FindPart = Callable[[str, str, Mapping[str, Any]], Plugin]
"""Given a plug-in's kind and its saved name and arguments, finds it or refuses."""


@dataclass(frozen=True)
class Model:
    """A policy, and all else that it takes to play from raw observations."""

    policy: Policy
    spec: PolicySpec
    raw_spaces: Spaces
    atari: AtariSettings | None
    env: str
    env_args: Mapping[str, Any]
    method: str
    step: int
    is_masked: bool = False
    team_of: dict[str, int] = field(default_factory=dict)
    """For a game, by seat. This is team 0."""
    other_teams: Sequence["Model"] = ()
    is_self_play: bool = False

    @property
    def teams(self) -> list["Model"]:
        return [self, *self.other_teams]

    def of_seat(self, seat: str) -> "Model":
        """The one policy that plays it."""
        team = self.team_of[seat]
        mates = {name: 0 for name, own in self.team_of.items() if own == team}
        own = self.teams[team]
        return replace(own, env=self.env, env_args=self.env_args, team_of=mates, other_teams=())

    def seated_in(self, name: str, game: Game) -> "Model":
        """With a team for each of that game's seats, of which it may not have met all."""
        team_of = {}
        for seat, spaces in game.spaces.items():
            fitting = (n for n, team in enumerate(self.teams) if spaces.fits(team.raw_spaces))
            team = team_of[seat] = self.team_of.get(seat, next(fitting, 0))
            require_fit(f"{name}'s {seat}", spaces, self.teams[team].raw_spaces, self.env)
        return replace(self, team_of=team_of)

    def freeze(self) -> "FrozenModel":
        # Copied first: workers go on writing the normalisers.
        tensors = {
            name: tensor.clone(memory_format=torch.contiguous_format)
            for number, team in enumerate(self.teams)
            for name, tensor in of_team(number, team.policy.state_dict()).items()
        }
        require_finite(_are_finite(tensors), self.step)
        return FrozenModel(self._describe(), tensors)

    @classmethod
    def load(cls, path: Path, find_part: FindPart) -> "Model":
        """Read and verify a file. Only `find_part` may import anything that it names."""
        try:
            return FrozenModel(*_read(path)).thaw(find_part)
        except Exception as error:  # whatever the fault, it lies in the file
            if isinstance(error, InputError) and not isinstance(error, SettingError):
                raise  # it has its own cure
            reason = str(error).splitlines()[0] if str(error) else type(error).__name__
            raise InputError(
                f"{path} is damaged or is not a covey model file ({reason}).",
                "Copy it again, or use the run's other agent: agent.safetensors or "
                "best.safetensors.",
            ) from error

    def _describe(self) -> dict[str, Any]:
        encoder, options = self.spec.encoder, flatten(self.spec.options)
        return {
            "covey_version": __version__,
            "env": self.env,
            "env_args": dict(self.env_args),
            "method": self.method,
            "step": self.step,
            "observation_space": describe_space(self.raw_spaces.observation),
            "action_space": describe_space(self.raw_spaces.action),
            "network": flatten(self.policy.settings),
            "atari": flatten(self.atari) if self.atari else None,
            "encoder": encoder and {"name": encoder.name, "args": encoder.args},
            "variant": {"kind": self.policy.kind, **options},
            "is_masked": self.is_masked,
            "has_own_head": isinstance(self.spec.owner, Plugin),
        } | ({"game": self._describe_game()} if self.team_of else {})

    def _describe_game(self) -> dict[str, Any]:
        own = ("observation_space", "action_space", "is_masked")
        others = [{name: team._describe()[name] for name in own} for team in self.other_teams]
        return {"team_of": self.team_of, "other_teams": others, "is_self_play": self.is_self_play}

    @classmethod
    def _rebuild(
        cls, data: Mapping[str, Any], tensors: Mapping[str, Tensor], find_part: FindPart
    ) -> "Model":
        raw = Spaces(*rebuild_spaces(data["observation_space"], data["action_space"]))
        facts = [data[name] for name in ("env", "env_args", "method", "step")]
        if list(map(type, facts)) != [str, dict, str, int]:
            raise ValueError("its description is malformed")
        if data["atari"] and math.prod(raw.observation.shape or ()) > _LARGEST_ATARI_SCREEN:
            raise ValueError("no Atari screen is that large")
        atari = build(AtariSettings, data["atari"]) if data["atari"] else None
        encoder, variant = data.get("encoder"), data.get("variant") or {"kind": ""}
        if data.get("has_own_head"):
            method = MethodEntry(data["method"], find_part("method", data["method"], {}))
        else:
            method = MethodEntry(data["method"], owner_of_kind(variant["kind"], data["method"]))
        network = build(NetworkSettings, data["network"])
        spec = PolicySpec(
            policy_spaces(raw, atari, network.memory_traces),
            network,
            method.found,
            build(getattr(method.method_class, "policy_class", Policy).Options, variant),
            encoder and find_part("encoder", encoder["name"], encoder["args"]),
        )
        outline = spec.outline()
        if outline is not None and shapes_of(outline) != shapes_of(tensors):
            raise ValueError("its tensors are not the sizes that it describes")
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's generator alone
            policy = spec.build()
        try:
            policy.load_state_dict(tensors)
        except RuntimeError:
            if not (plugin := next(iter(spec.plug_ins.values()), None)):
                raise
            raise InputError(
                f"The saved weights do not fit the {plugin.kind} {plugin.name}.",
                "Give the one that the agent was trained with, as it was then.",
            ) from None
        return replace(cls(policy, spec, raw, atari, *facts), is_masked=bool(data.get("is_masked")))


class FrozenModel(NamedTuple):
    """A model as it was at one step, which is what a file holds."""

    description: Mapping[str, Any]
    tensors: dict[str, Tensor]

    @property
    def step(self) -> int:
        return int(self.description["step"])

    @property
    def score(self) -> float:
        return float(self.description["score"])

    def thaw(self, find_part: FindPart) -> Model:
        game = self.description.get("game", {})
        first, *others = (
            Model._rebuild({**self.description, **own}, self.tensors_of(team), find_part)
            for team, own in enumerate([dict[str, Any](), *game.get("other_teams", ())])
        )
        team_of = {str(seat): team for seat, team in game.get("team_of", {}).items()}
        if not all(type(team) is int and 0 <= team <= len(others) for team in team_of.values()):
            raise ValueError("a seat has no team")
        is_self_play = bool(game.get("is_self_play"))
        return replace(first, team_of=team_of, other_teams=others, is_self_play=is_self_play)

    def tensors_of(self, team: int) -> dict[str, Tensor]:
        """By the names that its policy has for them."""
        plain = {name.rpartition("/")[2]: name.rpartition("/")[2] for name in self.tensors}
        names = of_team(team, plain).items()
        return {own: self.tensors[saved] for saved, own in names if saved in self.tensors}

    def save(self, path: Path, score: float | None = None) -> None:
        """`score` is its evaluation's. A file is for sharing, so it gets no credential."""
        data = _with_arguments(self.description, lambda args: encode_arguments(shareable(args)))
        text = json.dumps(data | {"format_version": FORMAT_VERSION, "score": score}, default=str)
        metadata = {"covey": text, "sha256": _checksum(text, self.tensors)}
        write_atomically(path, safetensors.torch.save(self.tensors, metadata))


def _with_arguments(
    description: Mapping[str, Any], convert: Callable[[Mapping[str, Any]], dict[str, Any]]
) -> dict[str, Any]:
    encoder = description.get("encoder")
    return dict(description) | {
        "env_args": convert(description["env_args"]),
        "encoder": encoder and encoder | {"args": convert(encoder["args"])},
    }


def open_model(path: Path, best: bool, encoder: Any, method: Any) -> Model:
    """The agent in a run folder, which is trusted to name code, or in a file, which is not."""
    is_run = path.is_dir()
    file = RunFolder(path).agent(best) if is_run else path
    if not file.is_file():
        runs = sorted(path.glob("*/config.toml"))
        inner = f", such as {runs[0].parent}" if runs else ""
        raise InputError(
            f"There is no agent at {file}.", f"Give a model file or a run folder{inner}."
        )
    if file.suffix == ".onnx":
        raise InputError(
            f"{path} is an export, which ONNX Runtime plays and covey does not.",
            "Give the run folder or the model file that it came from.",
        )
    if best and not is_run:
        raise InputError(
            f"--best chooses within a run folder, but {path} is a file.", "Leave it out."
        )

    config = ConfigFile()
    with suppress(InputError):  # the agent plays without it, unless it has a credential to give
        config = ConfigFile.read(RunFolder(path).config) if is_run else config

    def find_part(kind: str, saved_name: str, args: Mapping[str, Any]) -> Plugin:
        named = {"encoder": encoder, "method": method}[kind]
        if named is None and not is_run:
            raise never_imported(f"needs the {kind} {saved_name}", kind)
        args = _completed(args, config.settings.get(f"{kind}_args", {}))
        if named is None:
            return find_plugin(
                kind, _as_the_run_has_it(saved_name, config.settings.get(kind), path), args
            )
        return find_plugin(kind, named, {n: args[n] for n in args.keys() - withheld_names(args)})

    model = Model.load(file, find_part)
    env = _as_the_run_has_it(model.env, config.env, path) if is_run else model.env
    return replace(model, env=env, env_args=_completed(model.env_args, config.env_args))


def read_if_scored(path: Path) -> FrozenModel | None:
    with suppress(Exception):  # there is none, or it is damaged
        agent = FrozenModel(*_read(path))
        return agent if math.isfinite(agent.score) else None
    return None


def saved_spaces(path: Path) -> Spaces | None:
    with suppress(Exception):
        description = _read(path)[0]
        return Spaces(
            *rebuild_spaces(description["observation_space"], description["action_space"])
        )
    return None


def _as_the_run_has_it(saved: str, in_config: Any, run: Path) -> str:
    """A file of code may have moved since the agent was saved, alone or with its project."""
    member = saved.rpartition(".py:")[2]
    is_same = isinstance(in_config, str) and in_config.endswith(f".py:{member}")
    return in_config if is_same else followed(saved, RunFolder(run))


def _completed(saved: Mapping[str, Any], in_config: Mapping[str, Any]) -> dict[str, Any]:
    return dict(saved) | {n: in_config[n] for n in withheld_names(saved) if n in in_config}


def require_finite(is_finite: bool, step: int) -> None:
    if not is_finite:
        raise Rollback(
            "The weights",
            f"The weights stopped being finite by step {step:,}, so they were not saved. "
            "If it happens again, lower lr.",
        )


def shapes_of(tensors: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}


def never_imported(need: str, flag: str) -> InputError:
    return InputError(
        f"This agent {need}, and a model file alone never imports code.",
        f"If you trust it, name it yourself: --{flag}, or {flag}=... in Python.",
    )


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    with safetensors.safe_open(path, framework="pt") as file:
        metadata = file.metadata() or {}
        if "covey" not in metadata:
            raise ValueError("it has no description of an agent")
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    if _checksum(metadata["covey"], tensors) != metadata.get("sha256"):
        raise ValueError("its checksum does not match")
    description = json.loads(metadata["covey"])
    require_known_format(path, description["format_version"], FORMAT_VERSION)
    if not _are_finite(tensors):
        raise ValueError("its weights are not finite")
    if description["format_version"] == 1:
        return upgrade_description(description), upgrade_policy(tensors)
    return _with_arguments(description, decode_arguments), tensors


def _are_finite(tensors: Mapping[str, Tensor]) -> bool:
    return all(tensor.isfinite().all() for tensor in tensors.values())


def _checksum(description: str, tensors: Mapping[str, Tensor]) -> str:
    """safetensors has none of its own."""
    digest = hashlib.sha256(description.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
