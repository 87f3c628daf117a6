"""Each method with and without its mechanism, on a task of the kind that its paper made it for."""

from functools import partial
from typing import Any

from harness.trials import METHOD_SEEDS, Trial, compare
from tasks import Bullseye, Corridor, Ladder, NoisyChoice, Password, Recall

from ablations import tasks
from ablations.stripped import LAG, LaggingImpala, LaggingWithoutVTrace, WithoutBaseline

_SAMPLED = {"deterministic": False}


def mechanisms() -> list[Trial]:
    """Five seeds of each, with and without. `--only "method=sarsa "` redoes one method."""
    return [*_actor_critics(), *_value_methods(), *_counting(), *_searches(), *_plans()]


def _ablate(
    method: str,
    mechanism: str,
    task: str,
    env: Any,
    settings: dict[str, Any],
    without: dict[str, Any],
    measure: str = "eval",
    seeds: tuple[int, ...] = METHOD_SEEDS,
    **plan: Any,
) -> list[Trial]:
    """`measure` names the fact of each run by which the two are compared."""
    arms = {"with": {}, "without": without}
    trials = compare(task, env, {"method": method} | settings, arms, seeds=seeds, **plan)
    label = {"method": method, "mechanism": mechanism, "measure": measure}
    return [trial._replace(label=label | trial.label) for trial in trials]


def _actor_critics() -> list[Trial]:
    return [
        *_ablate(
            "a3c",
            "GAE, with λ = 0.5 for 1",
            "A quiz of 200 steps, whose later answers blur the credit for each",
            tasks.Quiz,
            {"steps": 100_000, "rollout_steps": 200, "gae_lambda": 0.5},
            {"gae_lambda": 1},
            **_SAMPLED,
        ),
        *_ablate(
            "a3c-lstm",
            "The LSTM",
            "Naming a cue five steps after it is gone",
            partial(Recall, delay=5),
            {"steps": 30_000},
            {"method": "a3c"},
            episodes=200,
        ),
        *_ablate(
            "a2c",
            "The critic's baseline",
            "CartPole, with 10 added to each reward",
            tasks.padded_cartpole,
            {"steps": 40_000, "gae_lambda": 1},
            {"method": WithoutBaseline},
            **_SAMPLED,
        ),
        *_ablate(
            "ppo",
            "Clipping",
            "Setting eight dials, with 20 passes over each rollout",
            tasks.bounded_dials,
            {"steps": 10_000, "epochs": 20},
            {"clip_range": 1e9},
            episodes=100,
        ),
        *_ablate(
            "impala",
            "V-trace",
            f"Setting eight dials, with actors {LAG} updates behind",
            tasks.bounded_dials,
            {"method": LaggingImpala, "steps": 15_000},
            {"method": LaggingWithoutVTrace},
            episodes=100,
        ),
        *_ablate(
            "sac",
            "The entropy bonus",
            "Setting eight dials, with almost no random steps at first",
            partial(tasks.Dials, count=8),
            {"steps": 3000, "replay_warmup": 100},
            {"initial_alpha": 1e-12, "alpha_lr": 0},
            episodes=100,
        ),
        *_ablate(
            "unreal",
            "The auxiliary tasks",
            "Reading signs in an image, where the right action lights a lamp and seldom pays",
            tasks.Switches,
            {"steps": 40_000, "workers": 1, "gamma": 0.5, "pixel_gamma": 0.5, "pixel_weight": 0.3},
            {"pixel_weight": 0, "value_replay_weight": 0, "reward_weight": 0},
            episodes=200,
            **_SAMPLED,
        ),
    ]


def _value_methods() -> list[Trial]:
    alike = {"rollout_steps": 8, "target_steps": 1000, "lr": 1.5e-3}  # their defaults differ
    on_the_cliff = {"steps": 80_000, "gamma": 0.9, "epsilon_start": 0.3, "epsilon_end": 0.3} | alike
    at_random = {"epsilon_end": 1}
    filled_first = {"steps": 44_000, "replay_warmup": 40_000, "replay_ratio": 32, "batch_size": 256}
    filled_first |= {"envs_per_worker": 32, "rollout_steps": 2, "target_steps": 64}
    # β stays low, as it would early in a long run.
    tabular = {"hidden_sizes": [], "n_step": 1, "optimizer": "adam", "schedule_steps": 10**7}
    return [
        *_ablate(
            "q",
            "The best next value, for Sarsa's",
            "The shortest way along a cliff, learned at ε = 0.3",
            tasks.Cliff,
            on_the_cliff,
            {"method": "sarsa"},
            episodes=1,
        ),
        *_ablate(
            "sarsa",
            "The next action's value, for the best",
            "Not falling from that cliff while it learns",
            tasks.Cliff,
            on_the_cliff | {"log_info": "fell"},
            {"method": "q"},
            "info/fell",
            metric="info/fell",
        ),
        *_ablate(
            "nstep-q",
            "Returns of many steps",
            "A choice that is paid 16 steps later, from random play",
            tasks.Fork,
            at_random | alike | {"steps": 40_000, "target_steps": 4000},
            {"method": "q"},
            "start_error",
            probe=tasks.start_error,
            episodes=1,
        ),
        *_ablate(
            "dueling",
            "The dueling head",
            "Valuing 64 actions, which matter less than the state does",
            tasks.Harvest,
            {"steps": 8000} | at_random,
            {"method": "nstep-q"},
            "value_loss",
            metric="value_loss",
        ),
        *_ablate(
            "dqn",
            "Replay",
            "The same quiz as `a3c`'s, in 4,000 steps",
            tasks.Quiz,
            {"steps": 4000, "epsilon_steps": 1000, "replay_warmup": 0},
            {"replay_ratio": 1, "replay_size": 640},
        ),
        *_ablate(
            "dqn",
            "Double targets",
            "Declining eight noisy gambles, which all lose on average",
            NoisyChoice,
            {"steps": 4000, "n_step": 1, "epsilon_start": 0.1, "log_info": "gambled"},
            {"double": False},
            "info/gambled",
            metric="info/gambled",
        ),
        *_ablate(
            "dqn-per",
            "Priorities",
            "The blind cliff walk, from random play",
            tasks.BlindCliffwalk,
            filled_first | tabular | at_random,
            {"method": "dqn"},
            "log_error",
            probe=tasks.log_error,
            episodes=1,
        ),
        *_ablate(
            "pgq",
            "Q-learning from replay",
            "The same quiz as `a3c`'s, in few steps",
            tasks.Quiz,
            {"steps": 30_000, "gamma": 0.99, "gae_lambda": 0.9, "q_weight": 0.5},
            {"q_weight": 0},
            **_SAMPLED,
        ),
        *_ablate(
            "nec",
            "Episodic memory, for `dqn`'s network",
            "The first steps of CartPole",
            "CartPole-v1",
            {"steps": 4000, "epsilon_steps": 1000},
            {"method": "dqn"},
            "last_score",
            episodes=1,
        ),
    ]


def _counting() -> list[Trial]:
    brief = {"steps": 25_000, "epsilon_start": 0.1, "replay_warmup": 500, "target_steps": 200}
    ladder = partial(Ladder, rungs=16, limit=20)
    climb = "A climb of 16 rungs in an image, whose top alone pays", ladder

    def ablate(method: str, mechanism: str, settings: dict, without: dict) -> list[Trial]:
        return _ablate(method, mechanism, *climb, {"workers": 1} | settings, without, **_SAMPLED)

    by_pixels = {"steps": 25_000, "bonus": "pixel-counts"}
    return [
        *ablate("dqn-cts", "The bonus", brief, {"method": "dqn"}),
        *ablate("a3c-cts", "The bonus", {"steps": 15_000}, {"method": "a3c"}),
        *ablate("a3c-lstm-cts", "The bonus", {"steps": 15_000}, {"method": "a3c-lstm"}),
        *ablate("a3c", "`--bonus pixel-counts`", by_pixels, {"bonus": None}),
    ]


def _searches() -> list[Trial]:
    small_batches = {"rollout_steps": 4, "initial_std": 0.2, "replay_ratio": 16, "batch_size": 128}
    return [
        *_ablate(
            "trpo",
            "The natural gradient",
            "Pendulum",
            "Pendulum-v1",
            {"steps": 60_000},
            {"cg_iterations": 1},
        ),
        *_ablate(
            "qprop",
            "The critic as a constant control variate",
            "Setting 32 dials, from batches of 64",
            tasks.Dials,
            {"steps": 8000, "control_variate": "constant"} | small_batches,
            {"q_lr": 1e-12, "replay_ratio": 0.01},
            episodes=100,
        ),
        *_ablate(
            "cem",
            "Extra noise",
            "A bullseye ten deviations away",
            Bullseye,
            {
                "steps": 10_000,
                "hidden_sizes": [],
                "extra_noise": 0.5,
                "noise_decay": 0,
                "mean_rate": 1,
            },
            {"extra_noise": 0},
            episodes=1,
        ),
    ]


def _plans() -> list[Trial]:
    return [
        *_ablate(
            "a3c-repeat",
            "Repeats of up to ten steps",
            "A corridor of 40 cells, whose end alone pays",
            partial(Corridor, cells=40, limit=80),
            {"steps": 40_000, "repeat_warmup": 0, "max_repeat": 10},
            {"max_repeat": 1},
        ),
        *_ablate(
            "a3c-sequence",
            "Plans",
            "Typing a password of four keys, with nothing to see",
            Password,
            {"steps": 60_000, "entropy_weight": 0.02},
            {"max_sequence": 1},
            episodes=200,
            **_SAMPLED,
        ),
        *_ablate(
            "feudal",
            "The dilated manager",
            "Naming a cue 50 steps after it is gone",
            partial(Recall, delay=50),
            {"steps": 150_000},
            {"dilation": 1},
            seeds=tuple(range(501, 511)),  # a run learns all or nothing, so five are too few
            episodes=200,
        ),
    ]
