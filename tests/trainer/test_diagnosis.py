"""A run that has not learned says so, with a cause and one thing to try."""

from pathlib import Path

import pytest
from gymnasium.spaces import Box, Discrete
from support.commands import ENVS
from support.envs import Cart, Cue, Noise

import covey
from covey.config.resolve import resolve
from covey.envs.interfaces import Episode
from covey.storage.checkpoints import Checkpoint
from covey.trainer.diagnosis import diagnose, has_not_learned
from covey.trainer.totals import Totals

SCORES = [0.0, 1.0] * 10
HEALTHY = {"score": 0.5, "entropy": 0.7, "kl": 0.01, "explained_variance": 0.8}


def totals(first=SCORES, last=SCORES, step=500_000):
    scores = {"first_scores": first, "scores": last, "score_range": [min(last), max(last)]}
    return Totals(Checkpoint("", step=step, episodes=1000, **scores))


def test_only_a_rise_beyond_chance_counts_as_learning():
    assert has_not_learned(totals(last=[score + 0.2 for score in SCORES]))
    assert not has_not_learned(totals(last=[score + 0.5 for score in SCORES]))
    assert not has_not_learned(totals(first=SCORES[:4]))  # too few to tell


@pytest.mark.parametrize(
    ("facts", "middle", "last", "cure"),
    [
        ({"step": 1000}, {}, {}, "RESUME --steps 500000"),
        ({"last": [0.0] * 20}, {}, {}, "--set noise_color=1"),
        ({}, {"score": 9}, {}, "--lr 0.001"),
        ({}, {"kl": 0.5}, {"kl": 0.5}, "--lr 0.001"),
        ({}, {}, {"entropy": 0.01}, "--set entropy_weight=0.05"),
        ({}, {}, {"explained_variance": 0.0}, "--set memory_traces=true"),
        ({}, {}, {}, "`covey check`"),
    ],
)
def test_each_symptom_has_its_cure(facts, middle, last, cure):
    config = resolve(Cart, {}, {"lr": 3e-3}, is_pinned=True)
    rows = [HEALTHY, HEALTHY | middle, HEALTHY | last]
    assert diagnose(config, totals(**facts), rows, "RESUME").cure.startswith(cure)


@pytest.mark.parametrize(
    ("env", "ending"),
    [
        (lambda: Noise(Box(0, 1, (1,)), Discrete(2)), ["has not learned", "explained_var", "Try"]),
        (lambda: Cart(pays="never"), ["scored the same", "nothing better", "Try --set"]),
        (Cue, ["Finished", "covey.evaluate(run.agent)", "covey.watch(run.agent)"]),
        (f"{ENVS}:Cue", ["Finished", "covey eval runs/", "covey watch runs/"]),
    ],
)
@pytest.mark.surveys
def test_the_last_lines_of_a_run(env, ending, capfd):
    settings = {"schedule_steps": 6000, "envs_per_worker": 4}
    covey.train(env, steps=6000, settings=settings, seed=1)
    lines = capfd.readouterr().err.splitlines()
    # A slow run logs more rows, so it may have had a best agent to set the last against.
    lines = [line for line in lines if not line.startswith("The saved agent scores")][-3:]
    assert [words for words, line in zip(ending, lines, strict=True) if words in line] == ending


@pytest.mark.parametrize(("envs", "each"), [(100, 1), (8, 3), (1, 20)])
def test_the_first_scores_do_not_favour_short_episodes(envs, each):
    """Even environments win at once, many times, before the odd ones lose."""
    fresh = Totals(Checkpoint(""), range(envs))
    for first, score in ((0, 1.0), (1, -1.0)):
        for env in [*range(first, envs, 2)] * 50:
            fresh.add_episode(Episode(env, score, 1, False), (), is_scored=True)
    assert len(fresh.first_scores) == min(envs, 20) * each
    assert sum(fresh.first_scores) == (20 if envs == 1 else 0)


def test_an_agent_is_not_called_untrained_after_its_environment_is_edited(capfd):
    Path("sim.py").write_text(ENVS.read_text())
    run = covey.train("sim.py:Cue", steps=6000, envs_per_worker=4, seed=1, quiet=True)
    Path("sim.py").write_text(ENVS.read_text() + "\nUNUSED = 1\n")
    assert covey.resume(run.path, steps=9000).summary["score"] > 0.9
    said = capfd.readouterr().err
    assert "have changed" in said
    assert "To evaluate the agent" in said


def test_a_field_that_no_info_has_is_named(capfd):
    covey.train(Cue, steps=200, settings={"log_info": "is_sucess"})
    assert "No episode's last info had is_sucess" in capfd.readouterr().err
