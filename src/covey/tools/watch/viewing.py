"""Playing episodes, and showing each step before it is taken."""

import itertools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covey.envs.games.game import Game
from covey.errors import InputError, require_extra
from covey.inference.agent import Agent
from covey.inference.episodes import Outcome, play, play_game
from covey.inference.seating import (
    Opponent,
    Seating,
    find_opponent,
    is_deterministic,
    no_game_for_two,
)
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
    is_endless: bool = False
    """Go on past the plan's episodes, until the window is closed."""
    deterministic: bool | None = None
    video: Path | None = None
    fps: float | None = None
    followed: Path | None = None
    """The model file to take new weights from."""
    opponent: Opponent = None
    has_panel: bool = True
    say: Callable[[str], None] = lambda _: None


def view(load: Callable[[], Agent], request: WatchRequest) -> Iterator[Outcome]:
    """Play the episodes that `evaluate` would, and yield how each went."""
    require_extra("covey watch", "video", "av" if request.video else "pygame")
    if request.video:
        prepare_output(request.video, "--video", [".mp4", ".gif"])
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # or an environment hunts for a display
    follower, opponent = _Follower(load, request.followed), find_opponent(request.opponent)
    agent, plan = follower.agent, request.plan
    agent._may_compile = True
    deterministic = is_deterministic(agent, opponent, request.deterministic)
    seeded = seeded_globals(derive_seed(plan.seed, Stream.GLOBALS))
    with seeded, closing(Camera(agent)) as camera, one_compute_thread():
        env, fps, seating = camera.env, request.fps or camera.fps, None
        if isinstance(env, Game):
            agent._take_up(agent._model.seated_in("The game", env))
            seating = Seating(agent, opponent, env)
        elif opponent:
            raise no_game_for_two("has one")
        opened = open_video(request.video, fps, request.say) if request.video else open_window(fps)
        with opened as screen, suppress(Closed):
            stage = _Stage(follower, camera, screen, request.has_panel)
            for episode in itertools.count() if request.is_endless else range(plan.episodes):
                stage.begin()
                if seating:
                    ours, theirs = seating(episode)
                    shown = {seat: _ShownPlayer(own, stage, seat) for seat, own in ours.items()}
                    outcome = play_game(
                        shown, theirs, env, plan, episode, deterministic, stage.pass_on
                    )
                else:
                    outcome = play(_ShownPlayer(agent, stage), env, plan, episode, deterministic)
                stage.show([], None)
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
                self.agent._take_up(self._load()._model)

    def _look(self) -> object:
        with suppress(OSError):
            return self._file and (self._file.stat().st_mtime_ns, self._file.stat().st_ino)
        return None


class _Stage:
    """A game has a frame for each of its steps, which shows the first seat that then acts."""

    def __init__(
        self, follower: _Follower, camera: Camera, screen: Screen, has_panel: bool
    ) -> None:
        self.follower, self.camera, self._screen = follower, camera, screen
        self._panel, self._has_panel, self._episode = Panel(), has_panel, 0

    def begin(self) -> None:
        self._panel.forget()
        self._episode, self.steps, self.score = self._episode + 1, 0, 0.0
        self.seat, self.is_shown = "", False
        self._latest: tuple[list[Bar], float] = [], 0.0

    def pass_on(self) -> None:
        """After a game's step. If an opponent has the turn, the last bars stay."""
        game: Game = self.camera.env
        self.steps, self.is_shown = game.length, False
        self.score = game.returns.get(self.seat, 0.0)
        if game.waiting and self.seat not in game.waiting and len(game.spaces) == 2:
            self.show(*self._latest)

    def show(self, bars: list[Bar], value: float | None) -> None:
        model, image = self.follower.agent._model, self.camera.render()
        lines = [
            f"{model.method.rpartition(':')[2]} after {model.step:,} steps",
            f"Episode {self._episode}, step {self.steps:,}",
            f"Score {self.score:,.6g}" + f" for {self.seat}" * bool(self.seat),
        ]
        self._latest, self.is_shown, panel = (bars, value or 0.0), True, self._panel
        self._screen(panel.draw(image, lines, bars, value) if self._has_panel else panel.fit(image))


class _ShownPlayer:
    """A `Player` that shows what its agent makes of each step."""

    def __init__(self, agent: Any, stage: _Stage, seat: str = "") -> None:
        self._agent: Agent = agent
        self._stage, self._seat = stage, seat

    def reset(self, seed: int) -> None:
        self._agent.reset(seed)

    def act(self, observation: Any, deterministic: bool, mask: Any) -> Any:
        agent, stage = self._agent, self._stage
        stage.follower.catch_up()
        if stage.is_shown:
            return agent.act(observation, deterministic, mask)
        distribution = agent._distribution(agent._read.one(observation, mask))
        value, action = agent.value(observation, mask), agent.act(observation, deterministic, mask)
        stage.seat = self._seat
        stage.show(bars_of(distribution, action, agent.action_space, stage.camera.names), value)
        return action

    def hear(self, reward: float) -> None:
        self._agent.hear(reward)
        if not self._seat:
            stage = self._stage
            stage.steps, stage.score, stage.is_shown = stage.steps + 1, stage.score + reward, False
