"""An agent's environment, built so that it gives images."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.envs.atari.rules import Rules, is_atari
from covey.envs.source import WIDTH, EnvSource, find_source
from covey.errors import InputError
from covey.inference.agent import Agent
from covey.utils.user_code import describe_failure

_MODE = "rgb_array"
_USUAL_FPS = 30.0
_ATARI_FPS = 60.0


class Camera:
    def __init__(self, agent: Agent) -> None:
        if agent._env is None:
            agent._make_playable()  # which says what to give
        assert agent._env is not None
        source = find_source(agent._env, agent._env_args)
        self._name = source.name
        with warnings.catch_warnings(action="ignore"):  # a refusal is one message
            self.env = self._build(agent, source)
            try:
                self.env.reset(seed=0)
                self.render()
            except BaseException:
                self.env.close()
                raise
        self.fps = float(getattr(self.env, "metadata", {}).get("render_fps") or _USUAL_FPS)
        if agent._model.atari and is_atari(source):
            self.fps = _ATARI_FPS / np.mean(Rules.of(source, agent._model.atari).skip).item()
        meanings = getattr(getattr(self.env, "unwrapped", None), "get_action_meanings", list)
        self.names = [str(meaning) for meaning in meanings()]
        """Of the actions, if the environment has any."""

    def render(self) -> NDArray[np.uint8]:
        """[height, width, 3]"""
        try:
            drawn = self.env.render()
        except NotImplementedError:
            raise self._cannot_render("it has no render()") from None
        except Exception as error:
            raise self._cannot_render(f"render() raised {describe_failure(error)}") from error
        image = np.atleast_3d(np.asarray(drawn))
        is_image = image.ndim == 3 and image.shape[2] in (1, 3, 4) and image.size > 0
        if not (is_image and image.dtype.kind in "uif" and np.ndim(drawn) > 1):
            given = f"an array of shape {np.shape(drawn)}" if np.ndim(drawn) else f"{drawn!r:.40}"
            raise self._cannot_render(f"render() returned {given}")
        if image.dtype.kind == "f" and image.max() <= 1:
            image = image * 255
        colors = np.broadcast_to(image[..., :3], (*image.shape[:2], 3))
        return colors.clip(0, 255).astype(np.uint8)

    def close(self) -> None:
        self.env.close()

    def _build(self, agent: Agent, source: EnvSource) -> Any:
        """A constructor may hand unnamed keywords on to one that does not take this one."""
        parameters = source.parameters
        if WIDTH in parameters:  # a vector renders all its environments
            source = replace(source, args={**source.args, WIDTH: 1})
        drawing = replace(source, args={**source.args, "render_mode": _MODE})
        if "render_mode" in parameters:
            return Agent(agent._model, drawing, {})._make_playable()
        if any(value.kind is value.VAR_KEYWORD for value in parameters.values()):
            try:
                return Agent(agent._model, drawing, {})._make_playable()
            except InputError:
                pass
        return Agent(agent._model, source, {})._make_playable()

    def _cannot_render(self, reason: str) -> InputError:
        return InputError(
            f"{self._name} cannot be watched: {reason}.",
            "Give it a render() that returns a [height, width, 3] array of bytes, as "
            "examples/environment.py does. A factory must take render_mode and pass it on.",
        )
