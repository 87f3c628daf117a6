"""A whole agent in one safetensors file: tensors, and one JSON string that describes them."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from covey.envs.atari.settings import AtariSettings
from covey.envs.task import policy_spaces
from covey.errors import InputError, RunFailed
from covey.nets import NetworkSettings, Policy
from covey.runs.files import require_known_format, write_atomically
from covey.settings import build, flatten
from covey.spaces import Spaces
from covey.spaces.serialization import describe_space, rebuild_space
from covey.version import __version__

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Model:
    """A policy, and all else that it takes to play from raw observations."""

    policy: Policy
    raw_spaces: Spaces
    atari: AtariSettings | None
    env: str
    env_args: Mapping[str, Any]
    method: str
    step: int

    def save(self, path: Path) -> None:
        # Copied first: workers go on writing the normalisers, and the checksum must match.
        tensors = {
            name: tensor.clone(memory_format=torch.contiguous_format)
            for name, tensor in self.policy.state_dict().items()
        }
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise RunFailed(
                f"The weights stopped being finite by step {self.step:,}, so they were not saved. "
                "Try a lower --lr."
            )
        description = json.dumps(self._describe(), default=str)
        metadata = {"covey": description, "sha256": _checksum(description, tensors)}
        write_atomically(path, safetensors.torch.save(tensors, metadata))

    @classmethod
    def load(cls, path: Path) -> "Model":
        """Read and verify a file. Nothing that the file names is imported or run."""
        try:
            with safetensors.safe_open(path, framework="pt") as file:
                metadata = file.metadata() or {}
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            if "covey" not in metadata:
                raise ValueError("it has no description of an agent")
            if _checksum(metadata["covey"], tensors) != metadata.get("sha256"):
                raise ValueError("its checksum does not match")
            description = json.loads(metadata["covey"])
            require_known_format(path, description["format_version"], FORMAT_VERSION)
            return cls._rebuild(description, tensors)
        except InputError:
            raise
        except Exception as error:  # whatever the fault, it lies in the file
            reason = str(error).splitlines()[0] if str(error) else type(error).__name__
            raise InputError(
                f"{path} is damaged or is not a covey model file ({reason}). Copy it again, or "
                "use the run's other agent: agent.safetensors or best.safetensors."
            ) from error

    def _describe(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "covey_version": __version__,
            "env": self.env,
            "env_args": dict(self.env_args),
            "method": self.method,
            "step": self.step,
            "observation_space": describe_space(self.raw_spaces.observation),
            "action_space": describe_space(self.raw_spaces.action),
            "network": flatten(self.policy.settings),
            "atari": flatten(self.atari) if self.atari else None,
        }

    @classmethod
    def _rebuild(cls, data: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> "Model":
        raw = Spaces(rebuild_space(data["observation_space"]), rebuild_space(data["action_space"]))
        atari = build(AtariSettings, data["atari"]) if data["atari"] else None
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's generator alone
            policy = Policy(policy_spaces(raw, atari), build(NetworkSettings, data["network"]))
        policy.load_state_dict(tensors)
        return cls(policy, raw, atari, data["env"], data["env_args"], data["method"], data["step"])


def _checksum(description: str, tensors: Mapping[str, Tensor]) -> str:
    """safetensors has none of its own."""
    digest = hashlib.sha256(description.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()
