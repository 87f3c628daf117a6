"""`covey watch`: the game beside what the agent makes of it, in a window or a video."""

import itertools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from covey.errors import InputError, require_extra
from covey.inference.agent import Agent
from covey.inference.evaluation import Outcome, play
from covey.inference.settings import EvaluationSettings
from covey.runtime.process.callers_state import one_compute_thread
from covey.storage.files import prepare_output
from covey.tools.watch.action_bars import Bar, bars_of
from covey.tools.watch.camera import Camera
from covey.tools.watch.panel import Panel
from covey.tools.watch.screens import Closed, Screen, open_video, open_window
from covey.utils.seeding import Stream, derive_seed, seeded_globals

_STARTING_SECONDS = 15  # a run that was started a moment ago has saved no agent yet


@dataclass(frozen=True)
class WatchRequest:
    plan: EvaluationSettings
    is_endless: bool
    """Go on past the plan's episodes, until the window is closed."""
    deterministic: bool | None
    video: Path | None
    fps: float | None
    followed: Path | None
    """The model file to take new weights from."""
    say: Callable[[str], None] = print


def watch(load: Callable[[], Agent], viewing: WatchRequest) -> Iterator[Outcome]:
    """Play the episodes that `evaluate` would, and yield how each went."""
    require_extra("covey watch", "video", "av" if viewing.video else "pygame")
    if viewing.video:
        prepare_output(viewing.video, "--video", [".mp4", ".gif"])
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # or an environment hunts for a display
    follower = _Follower(load, viewing.followed)
    agent, plan = follower.agent, viewing.plan
    agent._may_compile = True
    deterministic = agent.deterministic if viewing.deterministic is None else viewing.deterministic
    seeded = seeded_globals(derive_seed(plan.seed, Stream.GLOBALS))
    with seeded, closing(Camera(agent)) as camera, one_compute_thread():
        fps = viewing.fps or camera.fps
        opened = open_video(viewing.video, fps, viewing.say) if viewing.video else open_window(fps)
        with opened as screen, suppress(Closed):
            player = _AnnotatedPlayer(follower, camera, screen)
            for episode in itertools.count() if viewing.is_endless else range(plan.episodes):
                outcome = play(player, camera.env, plan, episode, deterministic)
                player.show([], None)
                yield outcome


class _Follower:
    """Keeps an agent's weights those of a file that training replaces. Its episode goes on."""

    def __init__(self, load: Callable[[], Agent], file: Path | None) -> None:
        self._load, self._file = load, file
        deadline = time.monotonic() + _STARTING_SECONDS
        while file and not file.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        self._version = self._look()
        self.agent = load()

    def catch_up(self) -> None:
        if (version := self._look()) != self._version:
            self._version = version
            with suppress(InputError):  # the run has been removed, so keep the last agent
                self.agent._model = self._load()._model

    def _look(self) -> object:
        with suppress(OSError):
            return self._file and (self._file.stat().st_mtime_ns, self._file.stat().st_ino)
        return None


class _AnnotatedPlayer:
    """A `Player` that shows each step before it is taken."""

    def __init__(self, follower: _Follower, camera: Camera, screen: Screen) -> None:
        self._follower, self._camera, self._screen = follower, camera, screen
        self._agent, self._panel, self._episode = follower.agent, Panel(), 0

    def reset(self, seed: int) -> None:
        self._agent.reset(seed)
        self._panel.forget()
        self._episode, self._steps, self._score = self._episode + 1, 0, 0.0

    def act(self, observation: Any, deterministic: bool, mask: Any) -> Any:
        self._follower.catch_up()
        agent = self._agent
        with torch.inference_mode():
            policy, row = agent._model.policy, agent._preview(observation, mask)
            distribution = policy(row, agent._state).distribution
            value = float(policy.value(row, agent._state))
        action = agent.act(observation, deterministic, mask)
        self.show(bars_of(distribution, action, agent.action_space, self._camera.names), value)
        return action

    def hear(self, reward: float) -> None:
        self._agent.hear(reward)
        self._steps, self._score = self._steps + 1, self._score + reward

    def show(self, bars: list[Bar], value: float | None) -> None:
        model = self._agent._model
        lines = [
            f"{model.method.rpartition(':')[2]} after {model.step:,} steps",
            f"Episode {self._episode}, step {self._steps:,}",
            f"Score {self._score:,.6g}",
        ]
        self._screen(self._panel.draw(self._camera.render(), lines, bars, value))
