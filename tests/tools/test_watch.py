import os
import shutil
import subprocess
from pathlib import Path

import av
import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from support.commands import COVEY, ENVS, EXAMPLES, in_process
from support.envs import Counter

import covey
from covey.inference.settings import EvaluationSettings
from covey.nets.q_policy import ActionValues
from covey.ops.distributions import Categorical, Gaussian, Joint, MultiCategorical
from covey.spaces.combinations import Combinations
from covey.tools.watch.action_bars import bars_of
from covey.tools.watch.panel import ACCENT, Panel
from covey.tools.watch.viewing import WatchRequest, view

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"


def frames_of(file):
    with av.open(file) as video:
        return [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode(video=0)]


def film(agent, file="film.gif", steps=3, follow=None):
    plan = EvaluationSettings(episodes=1, max_steps=steps)
    list(
        view(
            agent if follow else lambda: agent,
            WatchRequest(plan, False, None, Path(file), None, follow),
        )
    )
    return frames_of(file)


@pytest.mark.parametrize("file", ["pong.mp4", "clips/pong.GIF"])
def test_a_video_shows_the_game_beside_the_agents_view(file, pong_run, capsys):
    in_process("watch", pong_run.path, "--video", file, "--seed", 3, "--max-steps", 70)
    result = covey.evaluate(pong_run.agent, 1, seed=3, max_steps=70)
    assert f"score {result.mean:.2f} in 70 steps" in capsys.readouterr().out
    frames = frames_of(file)
    assert len(frames) == 71
    game, panel = np.split(frames[60], [320], axis=1)
    assert np.abs(np.median(game, (0, 1)) - (144, 72, 17)).max() < 8  # Pong's court
    assert (np.abs(panel - ACCENT).sum(2) < 40).sum() > 50
    assert np.abs(frames[30] - frames[60])[:, :320].max() > 50


@pytest.mark.parametrize("run", ["categorical", "gaussian", "atari"])
def test_every_kind_of_agent_can_be_watched(run):
    assert len(film(covey.load(FIXTURES / run))) == 4


def test_the_example_gives_its_environment_an_image():
    run = covey.train(
        f"{EXAMPLES}/environment.py:Courier", method="a3c-sequence", steps=1, quiet=True
    )
    assert (np.abs(film(run.agent)[0] - (220, 60, 50)).sum(2) < 12).any()


@pytest.mark.parametrize("image", [np.full((7, 5), 0.5), np.full((501, 333, 4), 127, np.int32)])
def test_any_usual_image_will_do(image):
    class Drawn(Counter):
        def __init__(self, **others):
            super().__init__(**others)

        def render(self, mode="human"):  # as in the old Gym
            return {"rgb_array": image}[mode]

    frame = film(covey.train(Drawn, steps=1, quiet=True).agent, "film.mp4")[0]
    assert np.abs(frame[200, 100] - 127).max() < 4


def test_bars_hold_probabilities_actions_and_action_values():
    space = Dict(gear=Discrete(2, start=5), push=Box(0, 4, (1,)))
    choices = MultiCategorical(Categorical(torch.tensor([[[[0.25, 0.75]]]]).log()))
    policy = Joint([choices, Gaussian(torch.zeros(1, 1, 1), torch.zeros(1))], [1, 1])
    bars = bars_of(policy, {"gear": 6, "push": np.float32([3])}, space, [])
    assert [(bar.label, bar.text, bar.is_taken) for bar in bars] == [
        ("gear 5", "25%", False),
        ("gear 6", "75%", True),
        ("push", "3", True),
    ]
    assert [bar.length for bar in bars] == pytest.approx([0.25, 0.75, 0.75])

    legal, space = torch.tensor([[[True, True, False]]]), Discrete(3)
    values = ActionValues(torch.tensor([[[1.0, 3.0, 9.0]]]), legal, Combinations(space))
    assert bars_of(values, 1, space, ["A", "B", "C"]) == [
        ("A", "Q 1", 0, False),
        ("B", "Q 3", 1, True),
        ("C", "illegal", 0, False),
    ]


def test_following_takes_up_weights_that_training_saves_in_mid_episode(monkeypatch):
    covey.train("CartPole-v1", method="a3c", steps=256, out="run", quiet=True)
    headings, draw = [], Panel.draw

    def draw_and_train(panel, image, lines, *rest):
        headings.append(lines[:2])
        if len(headings) == 2:
            covey.resume("run", steps=512, quiet=True)
        return draw(panel, image, lines, *rest)

    monkeypatch.setattr(Panel, "draw", draw_and_train)
    in_process("watch", "run", "--follow", "--video", "film.gif", "--max-steps", 4)
    assert headings[1:3] == [
        ["a3c after 256 steps", "Episode 1, step 1"],
        ["a3c after 512 steps", "Episode 1, step 2"],
    ]


def test_a_window_plays_until_it_is_closed(cartpole_run, monkeypatch, capsys):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    import pygame

    steps, step = [], gym.wrappers.TimeLimit.step

    def step_and_close(env, action):
        steps.append(action)
        if len(steps) == 12:
            pygame.event.post(pygame.event.Event(pygame.QUIT))
        return step(env, action)

    monkeypatch.setattr(gym.wrappers.TimeLimit, "step", step_and_close)
    in_process("watch", cartpole_run.path, "--max-steps", 5, "--fps", 1000)
    assert (len(steps), capsys.readouterr().out.count("Episode")) == (12, 2)


def test_with_no_display_it_offers_a_video(cartpole_run):
    bare = {k: v for k, v in os.environ.items() if "DISPLAY" not in k and "SDL" not in k}
    command = [*COVEY, "watch", cartpole_run.path]
    done = subprocess.run(command, env=bare, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2
    assert "covey: There is no display for a window. Use --video" in done.stderr


def test_refusals_name_the_cure_and_write_nothing(cartpole_run):
    covey.train(f"{ENVS}:Counter", steps=1, out="blind", quiet=True)
    shutil.copy("blind/agent.safetensors", "alone.safetensors")
    for arguments, message in [
        (["blind", "--video", "a.mp4"], r"cannot be watched: it has no render\(\).*examples/"),
        (["alone.safetensors", "--video", "a.mp4"], "--env"),
        (["alone.safetensors", "--follow"], "needs a run folder"),
        ([cartpole_run.path, "--video", "a.avi"], ".mp4 or .gif"),
        ([cartpole_run.path, "--fps", 0], "fps must be"),
    ]:
        with pytest.raises(covey.InputError, match=message):
            in_process("watch", *arguments)
    assert not list(Path().glob("*a.*"))


def test_atari_evaluation_tells_points_won_and_lost(pong_run, capsys):
    in_process("eval", pong_run.path, "--episodes", 2)
    result = covey.evaluate(pong_run.agent, 2)
    assert np.subtract(result.gained, result.lost).tolist() == result.scores
    assert min(result.lost) >= 1
    gained, lost = np.mean(result.gained), np.mean(result.lost)
    assert f"gained {gained:.2f} and lost {lost:.2f}" in capsys.readouterr().out


def test_a_video_can_be_the_game_alone(cartpole_run):
    watched = covey.watch(cartpole_run.path, "alone.mp4", max_steps=3, panel=False)
    with av.open("alone.mp4") as video:
        assert {(frame.width, frame.height) for frame in video.decode()} == {(630, 420)}
    assert watched.lengths == [3]
