"""The old tools' commands, read as covey's."""

import json
import shlex
import tomllib
from pathlib import Path

import pytest
from support.commands import covey_command, in_process, read_summary

import covey
from covey.cli.compat import translate
from covey.cli.compat.tools import TENSORFLOW_RL, TOOLS
from covey.cli.train import train_command
from covey.config.resolve import resolve

OWN = [flag for param in train_command.params for flag in param.opts if flag[0] == "-"]
NATURE = [[32, 8, 4, 0], [64, 4, 2, 0], [64, 3, 1, 0]]
MG2033 = {
    **{"env_class": "GymEnv", "env_name": "PongNoFrameskip-v4", "env_seed": 42, "num_envs": 4},
    **{"policy_class": "CNNPolicy", "unroll_time_steps": 5, "num_stack": 4, "max_to_keep": 4},
    **{"num_iterations": 4e6, "learning_rate": 7e-4, "reward_discount_factor": 0.99},
    **{"experiment_dir": "pong", "record_video_every": -1, "to_train": True, "to_test": True},
}
YAML = """alg_type: "dqn-cts"
# A comment.
learning_rate: 2.5e-4
momentum:      0.95
replay_size:   1e6
arch: NATURE
"""


def translated(command):
    return translate(shlex.split(command), OWN)


def settings_of(command):
    """Those of the run that the printed command starts, and the notes."""
    _, printed, *notes = translated(command).lines
    given = train_command.make_context("train", shlex.split(printed)[2:]).params
    env, env_args, settings = (given.pop(name) for name in ("env", "env_args", "settings"))
    flags = {name: value for name, value in given.items() if value is not None and name != "out"}
    return tomllib.loads(resolve(env, env_args, settings | flags).to_text()), "\n".join(notes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            "--env-name PongDeterministic-v4 --num-processes 16",
            {"method": "a3c-lstm", "workers": 16, "rollout_steps": 20, "lr": 1e-4, "seed": 1}
            | {"conv_layers": [[32, 3, 2, 1]] * 4, "lstm_size": 256, "crop_rows": [34, 193]},
        ),
        (
            "--num-steps=7 --tau 0.9 --no-shared False --lr 0.01 --seed 5 --max-episode-length 1e4",
            {"rollout_steps": 7, "gae_lambda": 0.9, "shared_optimizer": False, "lr": 0.01}
            | {"seed": 5, "steps": 10**9, "env_args": {"max_num_frames_per_episode": 40_000}},
        ),
        (
            "Pong-v0 --alg_type a3c -n 8",
            {"env": "Pong-v0", "method": "a3c", "workers": 8, "hidden_sizes": [256], "lr": 1e-3}
            | {"frame_size": [84, 84], "frame_stack": 4, "optimizer": "rmsprop", "steps": 2e8},
        ),
        (
            "Pong-v0 --alg_type q -n 2 -ea 1000 -lr 0.5 -lra 9 --frame_skip 2 5 --env GYM",
            {"method": "nstep-q", "epsilon_steps": 2000, "lr": 0.5, "schedule_steps": 9}
            | {"frame_skip": [2, 4]},
        ),
        (
            "CartPole-v0 --arch FC --fc_layer_sizes 8 9 --opt_type adam --e 1e-5 --b1 0.5",
            {"hidden_sizes": [8, 9], "adam_eps": 1e-5, "adam_betas": [0.5, 0.999]},
        ),
        (
            "Pendulum-v0 --alg_type trpo-continuous -n 2 --trpo_epochs 3 --trpo_episodes 4",
            {"method": "trpo", "steps": 12_000, "rollout_steps": 2000, "env_args": None},
        ),
        (
            "CartPole-v0 --alg_type cem -n 1 --max_episode_steps 50",
            {"envs_per_worker": 2, "env_args": {"max_episode_steps": 50}},
        ),
        (
            "MontezumaRevenge-v0 --load_config old.yaml -n 1 --density_model pixel-counts",
            {"method": "dqn", "bonus": "pixel-counts", "conv_layers": NATURE, "lr": 1e-3}
            | {"rmsprop_decay": 0.95, "replay_size": 10**6, "replay_warmup": 10**5}
            | {"monte_carlo_weight": 0.1, "epsilon_end": [0.1], "replay_ratio": 8},
        ),
        (
            "Pong-v0 --config old.yaml --momentum 0.5 --workers 2 --set hidden_sizes=[9]",
            {"rmsprop_decay": 0.5, "replay_size": 2e6, "hidden_sizes": [9]},
        ),
        (
            "--config old.json",
            {"env": "PongNoFrameskip-v4", "method": "a2c", "sync": "lockstep", "workers": 4}
            | {"steps": 8e7, "schedule_steps": 8e7, "seed": 42, "conv_layers": NATURE},
        ),
        (
            "--atari",
            {"env": "Breakout-v0", "workers": 8, "seed": 543, "steps": 1e7, "conv_layers": NATURE},
        ),
        (
            "--env CartPole-v0 --epoch 500 --eps 0.1",
            {"steps": 500, "rmsprop_eps": 0.01, "hidden_sizes": [512], "clip_rewards": False},
        ),
    ],
    ids=lambda case: case[:24] if isinstance(case, str) else "",
)
def test_an_old_command_means_that_tools_run(command, expected):
    Path("old.yaml").write_text(YAML)
    Path("old.json").write_text(json.dumps(MG2033))
    settings, _ = settings_of(command)
    assert {name: settings.get(name) for name in expected} == expected


@pytest.mark.parametrize("name", TENSORFLOW_RL.spellings["--alg_type"].meaning)
def test_every_algorithm_has_its_method(name):
    env = "Pendulum-v0" if name.endswith("continuous") else "CartPole-v0"
    settings, _ = settings_of(f"{'Pong-v0' if 'cts' in name else env} --alg_type {name}")
    assert settings["preset"] == "tensorflow-rl"


@pytest.mark.slow
@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_no_flag_is_met_with_silence(tool):
    """Each changes the command or what is said of it, under any method."""
    Path("runs/old").mkdir(parents=True)
    start = {
        "pytorch-a3c": "--env-name CartPole-v1",
        "tensorflow-rl": "CartPole-v1 --num_actor_learners 2",
    }
    start = f"{start.get(tool.name, '--env CartPole-v1 --num_process 2')} --out runs/old"
    for name, flag in tool.spellings.items():
        if name[0] != "-" or name in ("--load_config", "--env", "--env-name", "--log_dir"):
            continue
        value = list(flag.meaning)[-1] if isinstance(flag.meaning, dict) else "3"
        assert translated(f"{start} {name} {value * bool(flag.values)}") != translated(start), name


def test_what_has_no_equivalent_is_named():
    Path("old.yaml").write_text(YAML)
    _, notes = settings_of("Pong-v0 --config old.yaml --alg_type sarsa --entropy 0.1 --clip_loss 1")
    for words in ("learning_rate in old.yaml was ignored", "--clip_loss has no equivalent"):
        assert words in notes
    for idle in ("--entropy", "replay_size in old.yaml"):
        assert f"{idle} has no effect on sarsa" in notes


@pytest.mark.slow
def test_test_and_restore_flags_lead_to_eval_resume_and_watch(capsys):
    old = ["train", "CartPole-v0", "--alg_type", "a3c", "-n", 1]
    in_process(*old, "--max_global_steps", 50)
    assert "covey train CartPole-v0 --preset tensorflow-rl" in capsys.readouterr().err
    [run] = Path("runs").iterdir()
    in_process(*old, "--restore_checkpoint", "--max_global_steps", 100)
    assert read_summary(run)["steps"] == 100
    in_process(*old, "--test", "--restore_checkpoint")
    assert "over 100 episodes" in capsys.readouterr().out
    assert translated("CartPole-v0 --test -v 1").command[:2] == ["watch", str(run)]

    in_process("train", "--env", "CartPole-v0", "--num_process", 1, "--epoch", 20)
    in_process("train", "--render", "--monitor")
    [video] = Path("runs").glob("*/video.mp4")
    assert (video.parent != run, capsys.readouterr().out.count("Episode")) == (True, 6)


def test_mg2033_resumes_by_itself_and_tests():
    small = MG2033 | {"env_name": "CartPole-v1", "num_envs": 1}
    for updates in (4, 8):
        Path("old.json").write_text(json.dumps(small | {"num_iterations": updates}))
        in_process("train", "--config", "old.json")
        assert read_summary(Path("experiments/pong"))["steps"] == 5 * updates
    other = small | {"env_name": "Acrobot-v1"}
    Path("old.json").write_text(json.dumps(other))
    with pytest.raises(covey.InputError, match="holds a run of CartPole-v1, not Acrobot-v1"):
        translated("--config old.json")
    Path("old.json").write_text(json.dumps(other | {"to_train": False}))
    assert (
        translated("--config old.json").lines[1].endswith("eval experiments/pong --env Acrobot-v1")
    )


@pytest.mark.parametrize(
    ("command", "file", "message"),
    [
        ("--env CartPole-v1", "", "tensorflow-rl or rarilurelo-a3c's, and means something else"),
        ("--num-processes 2 --alg_type q", "", "belong to different tools"),
        ("--num-processes 2 --num-proceses 3", "", "Did you mean '--num-processes'"),
        ("--alg_type a3c", "", "Name the game"),
        ("Pong-v0 --alg_type a3d", "", "Did you mean 'a3c'"),
        ("Pong-v0 --alg_type a3c -n", "", "expected one argument"),
        ("Pong-v0 --alg_type pgq --q_update_interval 0", "", "must be a number above 0"),
        ("Pong-v0 --test", "", "has no a3c run of Pong-v0"),
        ("--model_path exp.pkl", "", "is a pickle"),
        ("Pong-v0 --config a.yaml", "e: !!python/object/apply:os.mkdir [made]", "not valid YAML"),
        ("Pong-v0 --config a.yaml", "e: 1\ne: 2", "gives e twice"),
        ("Pong-v0 --config a.yaml", "e: &a [*a]", "not valid YAML"),
        ("Pong-v0 --config a.yaml", "e: [[1]]", "a plain list"),
        ("Pong-v0 --config a.yaml", "use_rgb: maybe", "true or false"),
        ("Pong-v0 --config a.yaml", "entropi: 1", "Did you mean 'entropy'"),
        ("Pong-v0 --config a.yaml", "", "holds no settings"),
        ("--config a.json", '{"env_name": null}', "env_name in a.json has no value"),
        ("--config a.json", '{"num_envs": 1}', "Name the game"),
        ("--config a.json", '{"num_envs": 1,}', "not valid JSON.*line 1"),
        ("--config a.json", '{"policy_class": "Mine"}', "--encoder"),
        ("--config a.json", '{"num_envs": "four"}', "num_envs in a.json must be a number"),
    ],
)
def test_what_is_unclear_is_refused(command, file, message):
    for name in ("a.yaml", "a.json"):
        Path(name).write_text(file)
    with pytest.raises(covey.InputError, match=message):
        translated(command)
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("command", "cure"),
    [
        ("CartPole-v1 --activation relu", "Use --set activation=VALUE"),
        ("CartPole-v1 --entropy 0.01", "Use --set entropy_weight=VALUE.*--preset tensorflow-rl"),
        ("CartPole-v1 --gae-lambda=0.9", "Use --set gae_lambda=VALUE"),
        ("--config mine.toml --max-grad-norm 1", "Use --set max_grad_norm=VALUE"),
        ("--seed 1 CartPole-v1 -n 4", "Use --workers"),
        ("--render CartPole-v1", "no flag --render"),
    ],
)
def test_a_guessed_flag_is_refused_with_its_spelling_and_brings_no_preset(command, cure):
    with pytest.raises(covey.InputError, match=cure):
        translate(shlex.split(command), OWN)


@pytest.mark.slow
def test_a_setting_given_as_a_flag_is_refused_with_its_spelling():
    done = covey_command("train", "CartPole-v1", "--hidden-sizes", "32")
    assert (done.returncode, "Use --set hidden_sizes=VALUE" in done.stderr) == (2, True)


def test_coveys_own_commands_and_help_know_nothing_of_them(capsys):
    assert translated("CartPole-v1 --lr 0.1 --seed 1 --target-score -200 --config a.toml") is None
    in_process("train", "--help")
    words = set(capsys.readouterr().out.split())
    assert not [
        name for tool in TOOLS for name in tool.spellings if name[0] == "-" and name in words
    ]
