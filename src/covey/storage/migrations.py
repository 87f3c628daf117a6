"""Format 1 as format 2: configs, model files and checkpoints. Each keeps its meaning."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor

    from covey.methods.base import Method

_NETWORK = {"compact_inputs": False, "convolve_grids": False, "memory_traces": False}
_FEUDAL = {"extra_head": True}
_LATER: dict[str, dict[str, Any]] = {
    "schedule_floor": {"schedule_hold": 0.4},
    "epsilon_greedy": {"optimism": 0.0, "nexting_weight": 0.0},
    "elite_share": {"mean_rate": 1.0},
    "alpha_lr": {"n_step": 1, "policy_delay": 1},
    "goal_size": _FEUDAL,
}
"""By an older setting that only the same methods have."""
_UNASKED_REPLAY_TIMEOUT = 60.0


def upgrade_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Of a config that a run wrote."""
    added: dict[str, Any] = {**_NETWORK, "follow_budget": []}
    added |= {"noise_color": 0.0, "novelty": 0.0} if settings.get("method") != "cem" else {}
    upgraded = added | with_later_settings(settings)
    if upgraded.get("replay_timeout") == _UNASKED_REPLAY_TIMEOUT:
        del upgraded["replay_timeout"]
    if upgraded.get("preset") == "long-atari":  # which is gone, but the config has all its values
        upgraded["preset"] = "tuned"
    return upgraded


def with_later_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """What a run's config of either format may lack acts as it did, whatever the defaults are."""
    groups = (group for sibling, group in _LATER.items() if sibling in settings)
    return {name: value for group in groups for name, value in group.items()} | dict(settings)


def differences(settings: Mapping[str, Any]) -> list[str]:
    """The ways in which those settings now learn otherwise, since faults have been mended."""
    get = settings.get
    is_racing = get("sync") in ("hogwild", "server") and get("workers") != 1
    applies = {
        "one stray reward no longer sets the scale of errors": get("normalize_returns"),
        "tiny features are standardised, and stray ones clipped": get("normalize_observations"),
        "the losses from replay have one weight, whatever the batch": (
            "q_weight" in settings or "pixel_weight" in settings
        ),
        "the bonus fades for every frame": get("bonus") == "cts",
        "the manager's loss has one weight, whatever the rollout": "goal_size" in settings,
        "an action that other workers have made less likely counts less": (
            is_racing and get("fresh_gradients", "goal_size" in settings)
        ),
        "the saved agent must reach the target": "target_score" in settings,
        "the last rollout ends at the budget": "steps" in settings,
    }
    return [f"Unlike under covey 0.1, {words}." for words, does in applies.items() if does]


def scored_every_env(settings: Mapping[str, Any]) -> bool:
    """Of a run that has no list of its unscored environments."""
    has_epsilon = settings.get("epsilon_greedy", "temperature" not in settings)
    ends = settings.get("epsilon_end") if has_epsilon else None
    return settings.get("method") != "cem" and not (isinstance(ends, list) and ends[1:])


def upgrade_description(description: Mapping[str, Any]) -> dict[str, Any]:
    variant = description.get("variant")
    if planning := description.get("planning"):
        variant = {"kind": planning["kind"], f"max_{planning['kind']}": planning["longest"]}
    elif variant and variant["kind"] == "feudal":
        variant = _FEUDAL | variant
    return dict(description) | {"network": _NETWORK | description["network"], "variant": variant}


def upgrade_policy(tensors: Mapping[str, "Tensor"]) -> dict[str, "Tensor"]:
    """The last layers of action values predicted in the reward scale's unit, and now in rewards."""
    upgraded = _upgrade_statistics(tensors)
    layers = {name.rpartition(".")[0] for name in tensors}
    outputs = [layer for layer in layers if re.fullmatch(r"critics\.heads\.\d+", layer)]
    for stream in ("actor.values.preferences.", "actor.values.state_value."):
        outputs += sorted(layer for layer in layers if layer.startswith(stream))[-1:]
    for name in (f"{layer}.{kind}" for layer in outputs for kind in ("weight", "bias")):
        upgraded[name] = tensors[name] * _unit(tensors)
    return upgraded


def upgrade_state(common: Mapping[str, "Tensor"], method: "Method") -> dict[str, "Tensor"]:
    """The same for a checkpoint, whose weights lie end to end."""
    upgraded = _upgrade_statistics(common)
    for prefix, optimizer in method.optimizer.members.items():
        names = {f"{prefix}weights", "target.weights"} & common.keys()
        for name in names if optimizer.has_outputs else ():
            upgraded[name] = optimizer.scale_outputs(common[name].clone(), _unit(common))
    return upgraded


def _unit(tensors: Mapping[str, "Tensor"]) -> float:
    [unit] = (tensor for name, tensor in tensors.items() if name.endswith(".scale.unit"))
    return unit.item()


def _upgrade_statistics(tensors: Mapping[str, "Tensor"]) -> dict[str, "Tensor"]:
    """Reward peaks are new. A scale's starts from the largest reward, which it will forget."""
    from covey.nets.return_scale import SMALLEST_SCALE, RewardPeak

    of_a_critic = r"(?<=critic\.)(?=returns\.|value_range$)"
    upgraded = {re.sub(of_a_critic, "scale.", name): tensor for name, tensor in tensors.items()}
    for name, tensor in tensors.items():
        owner, _, last = name.rpartition(".")
        if last == "value_range":
            upgraded[f"{owner}.scale.largest_peak"] = tensor.new_zeros(())
            upgraded |= RewardPeak().state_dict(prefix=f"{owner}.scale.peak.")
        elif last == "largest" and owner.endswith(".scale"):
            del upgraded[name]
            if f"{owner}.rewards.mean" in tensors:
                peak, size = RewardPeak(), max(tensor.item(), SMALLEST_SCALE)
                peak.last_epoch.fill_(tensor)
                upgraded |= peak.state_dict(prefix=f"{owner}.peak.")
                for moment, power in (
                    (f"{owner}.rewards.mean", 1),
                    (f"{owner}.rewards.variance", 2),
                ):
                    upgraded[moment] = tensors[moment] / size**power
    return upgraded
