"""Games, teams, goals and demonstrations, on defaults."""

import runpy
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from gauntlet.suite import SEEDS
from harness.command import ROOT, Trained, train
from harness.rows import Heat, Row

import covey

_EXAMPLES = ROOT / "examples"
_GAMES, _EPISODES = 500, 100
_OTHER_SEEDS = (221, 222, 223)  # one of the usual three led to the discount for short episodes


def self_play() -> list[Heat]:
    """Two board games, against random moves from each seat."""
    return [
        *_heats("Tic-tac-toe", "pettingzoo.classic.tictactoe_v3:env", "", _against_random),
        *_heats(
            "Connect Four", "pettingzoo.classic.connect_four_v3:env", "--time 2m", _against_random
        ),
    ]


def teams() -> list[Heat]:
    """Agents that work together, before and after training."""
    return [
        heat
        for task, env, budget in (
            ("simple_spread", "mpe2.simple_spread_v4:parallel_env", "200k"),
            ("Signal", f"{_EXAMPLES}/game.py:Signal", "20k"),
        )
        for steps in ("1", budget)
        for heat in _heats(task, env, f"--steps {steps}", _score, _OTHER_SEEDS)
    ]


def goals() -> list[Heat]:
    """Hindsight replay. gymnasium-robotics 1.4.2 needs an older MuJoCo, such as 3.3.7."""
    fetch = "gymnasium_robotics:FetchReach-v4"
    return [
        *_heats("FetchReach", fetch, "", _successes),
        *_heats("FetchReach", fetch, "--steps 8k", _successes),
        *_heats("FetchReach", fetch, "--steps 8k --set hindsight=0 --set gamma=0.95", _successes),
        *_heats("parking", "highway_env:parking-v0", "", _successes),
    ]


def demonstrations() -> list[Heat]:
    """A reward that is too far to stumble on, with 50 clumsy demonstrations and without."""
    example, heats = runpy.run_path(f"{_EXAMPLES}/errands.py"), []
    for method in ("ppo", "dqn", "sac"):
        file = Path(tempfile.mkdtemp()) / "errands.npz"
        example["record"](file, example["Errands"](continuous=method == "sac"))
        env = f"{_EXAMPLES}/errands.py:Errands", "--env-arg", f"continuous={method == 'sac'}"
        for task, shown in (("With", ["--demos", file]), ("Without", [])):
            heats += _heats(task, [*env, *shown], f"--method {method} --steps 40k", _score)
    return heats


def _heats(
    task: str, env: str | list, flags: str, judge: Callable[[Trained], Row], seeds: tuple = SEEDS
) -> list[Heat]:
    def heat(seed: int) -> Heat:
        def run() -> Row:
            words = [env] if isinstance(env, str) else env
            with train(*words, *flags.split(), "--seed", seed) as trained:
                return {"seeds": [seed], "steps": trained.facts()["steps"], **judge(trained)}

        return Heat({"task": task, "flags": flags, "seed": seed}, run)

    return list(map(heat, seeds))


def _score(trained: Trained) -> Row:
    return {"eval": round(covey.evaluate(covey.load(trained.folder), _EPISODES, 1).mean, 2)}


def _against_random(trained: Trained) -> Row:
    scores = covey.evaluate(covey.load(trained.folder), 2 * _GAMES, 1, opponent="random").scores
    seats = scores[::2], scores[1::2]
    return {
        "won": [100 * sum(score > 0 for score in seat) / _GAMES for seat in seats],
        "lost": [100 * sum(score < 0 for score in seat) / _GAMES for seat in seats],
    }


def _successes(trained: Trained) -> Row:
    agent, outcomes = covey.load(trained.folder), []
    env = agent.make_env()
    for seed in range(_EPISODES):
        (observation, info), ends = env.reset(seed=seed), [False]
        while not any(ends):
            observation, _, *ends, info = env.step(agent.act(observation))
        outcomes.append(bool(info["is_success"]))
    return {"eval": round(100 * statistics.fmean(outcomes))}
