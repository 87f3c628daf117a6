import tomllib

import pytest
from gymnasium.spaces import Box, Text
from support.envs import Counter

import covey
from covey import InputError
from covey.config import presets
from covey.config.catalogue import COMMON_GROUPS
from covey.config.resolve import resolve
from covey.envs.atari.settings import AtariSettings
from covey.methods.registry import METHODS
from covey.storage.config_file import ConfigFile
from covey.utils.settings import declared
from covey.utils.system import usable_cores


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


@pytest.mark.parametrize(("actions", "workers", "noise"), [(2, 1, 0.6), (3, 2, 0.3)])
def test_a_body_is_known_by_its_three_continuous_actions(actions, workers, noise):
    class Body(Counter):
        action_space = Box(-1, 1, (actions,))

    assert (values(Body)["workers"], values(Body)["initial_std"]) == (workers, noise)
    assert values(Body, preset="paper")["initial_std"] == 1


def test_every_game_gets_the_same_defaults():
    assert values("PongDeterministic-v4", seed=0) == values("ALE/Seaquest-v5", seed=0)


@pytest.mark.parametrize("preset", presets.read_all())
def test_presets_name_real_settings(preset):
    tables = {
        key: table for key, table in presets.read_all()[preset].items() if isinstance(table, dict)
    }
    for method, by_trait in tables.items():
        served = METHODS.keys() & tables if method == "all" else [method]
        groups = (
            *COMMON_GROUPS,
            AtariSettings,
            *(METHODS[method].kind.Settings for method in served),
        )
        known = {setting.name for group in groups for setting in declared(group)}
        assert all(set(table) <= known for table in by_trait.values())


@pytest.mark.parametrize("preset", ["tuned", "paper"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1", "ALE/Pong-v5"])
def test_a_saved_config_pins_every_setting(preset, method, env, tmp_path):
    resolved = values(env, preset=preset, method=method)
    (tmp_path / "config.toml").write_text(ConfigFile(env, {}, resolved).to_text())
    file = ConfigFile.read(tmp_path / "config.toml")
    other = {"preset": "paper" if preset == "tuned" else "tuned"}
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
