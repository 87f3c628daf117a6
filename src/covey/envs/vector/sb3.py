"""A Stable-Baselines3 `VecEnv` as a Gymnasium one. That library need not be installed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from covey.spaces import MASK


def is_vec_env(env: Any) -> bool:
    has_api = all(hasattr(env, name) for name in ("step_wait", "num_envs", "observation_space"))
    return has_api and not hasattr(env, "single_observation_space")


class FromVecEnv(VectorEnv[Any, Any, Any]):
    def __init__(self, inner: Any) -> None:
        self.inner, self.num_envs = inner, inner.num_envs
        self.single_observation_space = inner.observation_space
        self.single_action_space = inner.action_space
        self.metadata = {
            **getattr(inner, "metadata", {}),
            "autoreset_mode": AutoresetMode.SAME_STEP,
        }
        if hasattr(inner, "action_masks"):
            self.action_masks = inner.action_masks
            return
        with suppress(AttributeError, NotImplementedError):  # a simulator has no members to ask
            if inner.has_attr("action_masks") and inner.env_method("action_masks"):
                self.action_masks = lambda: inner.env_method("action_masks")

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self.inner.seed(seed)
        return self.inner.reset(), _masks_in(self._first_infos())

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, dones, infos = self.inner.step(actions)
        ended, truncated = np.asarray(dones, bool), np.zeros(self.num_envs, bool)
        info = _masks_in(infos)
        if ends := np.flatnonzero(ended).tolist():
            finals, firsts = np.full(self.num_envs, None), self._first_infos()
            names = {name for row in ends for name in infos[row]}
            info["final_info"] = {name: np.full(self.num_envs, None) for name in names}
            for row in ends:
                truncated[row] = infos[row].get("TimeLimit.truncated", False)
                finals[row] = infos[row].get("terminal_observation")
                for name, value in infos[row].items():
                    info["final_info"][name][row] = value
                if MASK in info and firsts:
                    info[MASK][row] = firsts[row].get(MASK, info[MASK][row])
            info["final_obs"] = finals
        return observations, rewards, ended & ~truncated, truncated, info

    def render(self) -> Any:
        return self.inner.get_images()

    def close_extras(self, **_: Any) -> None:
        self.inner.close()

    def _first_infos(self) -> Sequence[Mapping[str, Any]]:
        return getattr(getattr(self.inner, "unwrapped", self.inner), "reset_infos", ())


def _masks_in(infos: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    masks = [info.get(MASK) for info in infos]
    return {MASK: masks} if any(mask is not None for mask in masks) else {}
