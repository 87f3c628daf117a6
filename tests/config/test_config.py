import re
import shutil
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from gymnasium.spaces import Box, Text
from support.commands import in_process
from support.envs import Counter
from support.methods import methods_that_take

import covey
from covey import InputError
from covey.config import presets
from covey.config.catalogue import settings_of
from covey.config.resolve import resolve
from covey.methods.registry import METHODS, find_method
from covey.storage.config_file import ConfigFile
from covey.utils.settings import as_typed, parse_value
from covey.utils.system import usable_cores

ENVS = {"CartPole-v1": "discrete", "Pendulum-v1": "continuous", "ALE/Pong-v5": "discrete"}
ROW = r"(?m)^  (\w+)=(\S+) +(.*)"


def values(env="CartPole-v1", **given):
    return resolve(env, {}, given).values()


@pytest.mark.parametrize(
    "typed", [500_000, 5e5, "500000", "500k", "500K", "5e5", "0.5M", "500_000"]
)
def test_spellings_of_steps(typed):
    assert values(steps=typed)["steps"] == 500_000


@pytest.mark.parametrize(
    ("typed", "seconds"), [(90, 90), ("90", 90), ("90s", 90), ("15m", 900), ("1.5h", 5400)]
)
def test_spellings_of_time_which_replaces_the_default_budget(typed, seconds):
    resolved = values(time=typed)
    assert (resolved["time"], resolved.get("steps")) == (seconds, None)


def test_a_large_seed_typed_as_text_keeps_every_digit():
    assert values(seed=str(2**62 + 1))["seed"] == 2**62 + 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"gama": 0.9}, "Unknown setting 'gama'. Did you mean 'gamma'"),
        ({"method": "a3d"}, "Unknown method 'a3d'. Did you mean 'a3c'"),
        ({"preset": "papr"}, "Did you mean 'paper'"),
        ({"optimizer": "sgd"}, "Choose from: muon, adam, rmsprop"),
        ({"gamma": 1.5}, "gamma must be a number, at least 0 and at most 1, but it is 1.5"),
        ({"lr": 0}, "lr must be a number, above 0"),
        ({"lr": "1m"}, "lr must be a number"),
        ({"lr": float("nan")}, "lr must be"),
        ({"target_score": "inf"}, "target_score must be"),
        ({"steps": "many"}, "steps must be a whole number"),
        ({"steps": 10.5}, "steps must be a whole number"),
        ({"steps": 1e300}, "steps must be a whole number"),
        ({"workers": True}, "workers must be a whole number"),
        ({"time": "5 weeks"}, "90s, 15m or 2h"),
        ({"hidden_sizes": 64}, "a list of whole numbers"),
        ({"conv_layers": [[16, 4]]}, "lists of 4 whole numbers"),
        ({"conv_layers": [[16, 4, 0, 0]]}, "strides of at least 1"),
        ({"clip_rewards": "maybe"}, "true or false"),
        ({"sync": "local", "workers": 2}, "Use --sync lockstep"),
        ({"method": "a3c", "sync": "central"}, "or --method impala"),
        ({"method": "a3c", "epochs": 2}, "epochs is a setting of ppo, not of a3c"),
        ({"method": "a3c-lstm", "recurrent": False}, "Use --method a3c"),
        ({"method": "ppo", "preset": "separate-greedy"}, "has nothing for this method"),
        ({"recurrent": True, "rollout_steps": 65}, "must be a multiple of sequence_steps"),
        ({"device": "gpu"}, "device must be cpu, cuda or cuda:N"),
        ({"method": "impala", "device": "cuda:99"}, "needs a CUDA GPU.*Use --device cpu"),
        ({"log_info": ["step"]}, "column of episodes.csv already"),
        ({"encoder_args": {"width": 3}}, "Name one with --encoder"),
        ({"encoder": "resnet"}, "Name the encoder as file.py:Name"),
        ({"init_from": "nowhere"}, "There is no agent at nowhere"),
        ({"frame_stack": 4}, "frame_stack applies only to an Atari id"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(given, message, tmp_path):
    with pytest.raises(InputError, match=message):
        covey.train("CartPole-v1", settings=given)
    assert not list(tmp_path.iterdir())


def test_unusable_actions_are_refused():
    class Typist(Counter):
        action_space = Text(3)

    with pytest.raises(InputError, match=r"cannot choose an action from Text"):
        values(Typist)


def test_the_default_method_is_a3c_on_atari_and_ppo_elsewhere():
    assert (values()["method"], values("ALE/Pong-v5")["method"]) == ("ppo", "a3c")
    assert values(preset="separate-greedy")["method"] == "a3c"


def test_workers_and_sync_follow_the_method_the_spaces_and_the_cores():
    assert (values()["workers"], values()["sync"]) == (1, "local")
    modes = {name: values(method=name, workers=3)["sync"] for name in ("a3c", "a2c", "ppo")}
    assert modes == {"a3c": "hogwild", "a2c": "lockstep", "ppo": "lockstep"}
    assert values(method="impala")["sync"] == "central"
    assert min(2, usable_cores()) <= values("ALE/Pong-v5")["workers"] <= usable_cores()
    assert values("ALE/Pong-v5", sync="local")["workers"] == 1


@pytest.mark.parametrize(("actions", "workers", "noise"), [(2, 1, 0.6), (3, 2, 0.5)])
def test_a_body_is_known_by_its_three_continuous_actions(actions, workers, noise):
    class Body(Counter):
        action_space = Box(-1, 1, (actions,))

    assert (values(Body)["workers"], values(Body)["initial_std"]) == (workers, noise)
    assert values(Body, preset="paper")["initial_std"] == 1


def test_every_game_gets_the_same_defaults():
    assert values("PongDeterministic-v4", seed=0) == values("ALE/Seaquest-v5", seed=0)


@pytest.mark.parametrize(
    ("given", "is_long"),
    [
        ({}, True),
        ({"steps": "1M"}, True),
        ({"time": "10m"}, True),
        ({"steps": "5M", "target_score": 400}, True),
        ({"steps": "900k"}, False),
        ({"steps": "5M", "time": "2m"}, False),
        ({"target_score": 18}, False),
        ({"steps": "2M", "target_score": 18}, False),
    ],
)
def test_a_long_run_on_atari_sees_sharper_frames(given, is_long):
    assert values("ALE/Pong-v5", **given)["frame_size"] == ((84, 80) if is_long else (42, 40))


@pytest.mark.parametrize(
    ("given", "envs", "lr"),
    [
        ({"workers": 4}, 4, 3e-3),
        ({"workers": 8}, 2, 2.12e-3),
        ({"workers": 16}, 1, 1.5e-3),
        ({"workers": 64}, 1, 7.5e-4),
        ({"workers": 16, "sync": "lockstep"}, 4, 3e-3),
        ({"workers": 16, "envs_per_worker": 3, "lr": 0.01}, 3, 0.01),
    ],
)
def test_many_workers_that_race_take_smaller_rollouts_and_steps(given, envs, lr):
    chosen = values("ALE/Pong-v5", target_score=18, **given)
    assert (chosen["envs_per_worker"], chosen["lr"]) == (envs, lr)


@pytest.mark.parametrize("preset", [*map(presets.read, presets.names())], ids=presets.names())
def test_presets_name_real_settings(preset):
    for table in preset.tables:
        served = METHODS if table.method == "all" else [table.method]
        known = {name for method in served for name in settings_of(find_method(method), True)}
        assert table.values.keys() <= known


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[ppo."vectors+discreet"]\nlr = 1', "Unknown trait 'discreet'. Did you mean 'discrete'"),
        (
            "[pppo.any]\nlr = 1\n[ppo.any]",
            r"\[pppo.any\]: Unknown method 'pppo'. Did you mean 'ppo'",
        ),
        ("[ppo.images]\nepoch = 1", "Unknown setting 'epoch'. Did you mean 'epochs'"),
    ],
)
def test_a_misspelling_in_a_preset_is_refused(text, message, tmp_path, monkeypatch):
    shutil.copy(Path(presets.__file__).with_name("tuned.toml"), tmp_path)
    (tmp_path / "mine.toml").write_text(f'description = ""\n{text}')
    monkeypatch.setattr(presets, "resources", SimpleNamespace(files=lambda _: tmp_path))
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        values(preset="mine")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"method": "cem", "lr": 0.1}, "cem makes no use of lr"),
        ({"method": "cem", "gamma": 0.9}, "cem makes no use of gamma"),
        ({"method": "dqn", "initial_std": 1}, "dqn makes no use of initial_std"),
        ({"method": "dqn", "priority_exponent": 1}, "only with prioritized=true"),
        ({"method": "q", "temperature": 1, "epsilon_steps": 9}, "only with temperature unset"),
        ({"method": "a3c", "epsilon_end": 0}, "only with epsilon_greedy=true"),
        ({"method": "a3c", "critic_lr": 1}, "only with separate_critic=true"),
        ({"lstm_size": 9}, "only with recurrent=true"),
        ({"optimizer": "adam", "muon_momentum": 0}, "only with optimizer=muon"),
        ({"bonus_weight": 2}, "only with a --bonus"),
        ({"queue_length": 2}, "only with sync=central"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused_unless_a_run_wrote_it(given, message):
    with pytest.raises(InputError, match=message):
        values(**given)
    ignored = [*given][-1]
    assert ignored not in values(**{name: given[name] for name in given if name != ignored})
    assert ignored in resolve("CartPole-v1", {}, given, inherited=given).sources


def test_a_runs_config_takes_a_flag_that_leaves_some_of_its_settings_unused(cartpole_run):
    settings = {"optimizer": "adam", "steps": 1}
    covey.train(config=cartpole_run.path / "config.toml", settings=settings, quiet=True)
    Path("mine.toml").write_text('env = "CartPole-v1"\nmethod = "cem"\nlr = 0.1')
    with pytest.raises(InputError, match=r"mine\.toml, line 3: cem makes no use of lr"):
        covey.train(config="mine.toml")


@pytest.mark.parametrize("method", ["ppo", "dqn", "cem"])
@pytest.mark.surveys
def test_the_list_of_settings_shows_what_the_run_pins_and_where_it_comes_from(method, capsys):
    Path("mine.toml").write_text("rollout_steps = 7")
    flags = ["CartPole-v1", "--method", method, "--seed", 3, "--steps", 9, "--config", "mine.toml"]
    in_process("list", "settings", *flags)
    first, rest = (
        {name: (parse_value(text), source) for name, text, source in re.findall(ROW, part)}
        for part in capsys.readouterr().out.split("\nThe rest\n")
    )
    assert not Path("runs").exists()
    assert 8 <= len(first) <= 13
    assert (first["steps"], first["rollout_steps"]) == ((9, "given"), (7, "mine.toml"))
    assert rest["activation"] == ("tanh", "preset tuned [all.vectors]")
    assert rest["eval_episodes"] == (10, "default")
    assert ("lr" in first) == (method != "cem")
    in_process("train", *flags, "--out", "run")
    pinned, shown = ConfigFile.read(Path("run/config.toml")).settings, first | rest
    assert {name: shown[name][0] for name in pinned} == pinned
    assert shown.keys() - pinned.keys() == {"device", "ship"}


@pytest.mark.surveys
def test_without_an_environment_no_default_is_shown_that_a_run_would_not_have(capsys):
    in_process("list", "settings", "--method", "ppo")
    shown = dict(re.findall(r"(?m)^  (\w+)=(\S+)", capsys.readouterr().out))
    for env in ("CartPole-v1", "Pendulum-v1", "ALE/Pong-v5"):
        used = {name: as_typed(value) for name, value in values(env, method="ppo").items()}
        assert all(used.get(name, text) == text for name, text in shown.items())
    assert "clip_range" in shown


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["tuned", "paper"])
@pytest.mark.parametrize(
    ("env", "method"),
    [(env, method) for env, actions in ENVS.items() for method in methods_that_take(actions)],
)
def test_a_saved_config_pins_every_setting(preset, method, env, tmp_path):
    if preset == "paper" and method not in methods_that_take("published"):
        pytest.skip("it has no published settings")
    resolved = values(env, preset=preset, method=method)
    (tmp_path / "config.toml").write_text(ConfigFile(env, {}, resolved).to_text())
    file = ConfigFile.read(tmp_path / "config.toml")
    has_paper = preset == "tuned" and method in methods_that_take("published")
    other = {"preset": "paper" if has_paper else "tuned"}
    again = values(file.env, **file.settings | other)
    assert {name: again[name] for name in resolved} == resolved | other


def test_keywords_beat_the_config_which_beats_the_preset(tmp_path):
    (tmp_path / "mine.toml").write_text(
        'env = "CartPole-v1"\npreset = "paper"\nworkers = 1\nsteps = 10\ngamma = 0.5\nlr = 0.1\n'
    )
    run = covey.train(config="mine.toml", lr=0.2, quiet=True)
    saved = tomllib.loads((run.path / "config.toml").read_text())
    assert (saved["lr"], saved["gamma"], saved["optimizer"]) == (0.2, 0.5, "adam")


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(tmp_path):
    (tmp_path / "a.toml").write_bytes(b'\xef\xbb\xbfenv = "X-v0"\r\nlr = 0.1\r\n')
    assert ConfigFile.read(tmp_path / "a.toml") == ConfigFile("X-v0", {}, {"lr": 0.1})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"lr = 0.1\ngamma = 0,9\n", r"bad.toml is not valid TOML.*line 2"),
        ("steps = 5\nlr =\xa00.1".encode(), r"line 2.*That line is 'lr =\\xa00.1'"),
        ("lr = 0.1".encode("utf-16"), "Save it as UTF-8"),
        (b"format_version = 99", "Upgrade covey"),
        (b"[a3c]\nlr = 0.1", r"table \[a3c\]"),
        (b"env = 3", "line 1: env must be text"),
        (b'# mine\r\nenv = "CartPole-v1"\r\n  gama = 1\r\n', "bad.toml, line 3: Unknown setting"),
        (b'env = "CartPole-v1"\ncritic_lr = 1\n\n"lr" = -1', "bad.toml, line 4: lr must be"),
        (b'env = "CartPole-v1"\nmethod = "poo"', "bad.toml, line 2: Unknown method"),
        (b'lr = 0.1\nenv = "CartPol-v1"', "bad.toml, line 2: Unknown environment"),
    ],
)
def test_a_bad_config_file_names_its_fault(content, message, tmp_path):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        covey.train(config="bad.toml")


def test_a_flag_that_overrides_the_file_is_not_blamed_on_it(tmp_path):
    (tmp_path / "good.toml").write_text('env = "CartPole-v1"\nlr = 0.1')
    with pytest.raises(InputError, match=r"^lr must be"):
        covey.train(config="good.toml", lr=-1)
