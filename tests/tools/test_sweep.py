import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import psutil
import pytest
from optuna.trial import TrialState
from support.commands import COVEY, in_process, read_summary, wait_until

import covey
from covey.methods.registry import METHODS, find_method
from covey.tools.sweep import scheduler as referee
from covey.tools.sweep.space import default_search, read_space
from covey.tools.sweep.study import JOURNAL, judged, open_study

_FIXTURE = Path(__file__).parents[1] / "fixtures" / "sweep-1"
_SEER = '''
import pathlib, time
import gymnasium as gym

class Seer(gym.Env):
    """Pays its trial's gamma, and dawdles if that is low. It breaks at 0.6."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        import gc
        from covey.config.resolved import Config

        if not hasattr(Seer, "gamma"):
            config = next(held for held in gc.get_objects() if type(held) is Config)
            Seer.gamma = config.method_settings.gamma
        time.sleep(0.1 * (self.gamma < 0.5))
        while pathlib.Path("hold").exists() and self.gamma == 0.7:
            pathlib.Path("held").touch()
            time.sleep(0.05)
        return 0, self.gamma + 0 / (self.gamma - 0.6), True, False, {}
'''


def study_in(folder):
    first = [json.loads(line) for line in (folder / JOURNAL).read_text().splitlines()][1]
    return open_study(folder, first["user_attr"]["covey"]["request"], 0)


@pytest.mark.slow
def test_a_killed_sweep_goes_on_prunes_and_writes_the_best_config(monkeypatch):
    monkeypatch.setattr(referee, "LEADERS", 1)  # the defaults lead, so none is confirmed
    Path("seer.py").write_text(_SEER)
    command = ["sweep", "seer.py:Seer", "--method", "a3c", "--steps", 200, "--out", "sweep"]
    command += ["--envs-per-worker", 1, "--set", "rollout_steps=2", "--jobs", 2]
    command += ["--search", "gamma=0.1,0.6,0.7,0.8,0.99"]
    Path("hold").touch()
    process = subprocess.Popen([*COVEY, *map(str, command), "--trials", "1"])
    assert process.wait() == 0
    study = study_in(Path("sweep"))
    assert study.trials[0].params == {"gamma": "0.99"}  # the default goes first
    for gamma in ("0.7", "0.8", "0.6"):
        study.enqueue_trial({"gamma": gamma})

    process = subprocess.Popen([*COVEY, *map(str, command), "--trials", "4"])
    wait_until(lambda: Path("held").exists() and '"state":3' in Path("sweep", JOURNAL).read_text())
    with pytest.raises(covey.InputError, match="in use by another"):
        in_process(*command, "--trials", 4)
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    assert not psutil.wait_procs(children, timeout=10)[1]
    Path("hold").unlink()
    with Path("sweep", JOURNAL).open("a") as journal:
        journal.write('{"op_code": 6, "wor')

    in_process(*command, "--trials", 4)
    study = study_in(Path("sweep"))
    values = {trial.params["gamma"]: trial.value for trial in judged(study)}
    assert values == {
        "0.99": pytest.approx(0.99),
        "0.8": pytest.approx(0.8),
        "0.7": pytest.approx(0.7),
        "0.6": None,
    }
    # Those were too quick to report, so this one is given rivals to fall behind.
    for _ in range(3):
        rival = study.ask()
        for rung in range(10):
            rival.report(0.5, rung)
        rival.set_user_attr("mean_score", 0.5)
        study.tell(rival, 0.5)
    study.enqueue_trial({"gamma": "0.1"})
    in_process(*command, "--trials", 8)
    last = study_in(Path("sweep")).trials[-1]
    assert last.state == TrialState.PRUNED
    assert read_summary(Path(f"sweep/trial-{last.number}"))["steps"] < 150

    best = tomllib.loads(Path("sweep/best.toml").read_text())
    assert (best["gamma"], "seed" in best) == (0.99, False)
    assert covey.train(config="sweep/best.toml", quiet=True).summary["steps"] == 200
    with pytest.raises(covey.InputError, match="had steps 200, and now it is 300"):
        in_process(*command, "--trials", 9, "--steps", 300)
    Path("seer.py").write_text(_SEER.replace("0, self.gamma +", "0, -self.gamma +"))
    with pytest.raises(covey.InputError, match="code has changed"):
        in_process(*command, "--trials", 9)


@pytest.mark.slow
@pytest.mark.surveys
def test_a_leader_that_was_lucky_loses_to_the_defaults_on_fresh_seeds(capfd):
    lucky = "(1 if config.seed == 1 else -1) * (1 - config.method_settings.gamma) + 0.8"
    Path("seer.py").write_text(_SEER.replace("= config.method_settings.gamma", f"= {lucky}"))
    command = ["sweep", "seer.py:Seer", "--method", "a3c", "--steps", 8, "--out", "sweep"]
    for _ in range(2):  # the second time, the answer is known
        in_process(*command, "--seed", 1, "--search", "gamma=0.85,0.9", "--trials", 1)
    said = capfd.readouterr().err
    assert (said.count("Confirming"), said.count("Best on fresh seeds: defaults")) == (1, 2)
    assert tomllib.loads(Path("sweep/best.toml").read_text())["gamma"] == 0.99
    seeds = [read_summary(run)["seed"] for run in Path("sweep").glob("confirmation-1/*/seed-*")]
    assert sorted(seeds) == [5, 5, 6, 6, 7, 7]


@pytest.mark.slow
def test_a_sweep_of_format_1_goes_on():
    shutil.copytree(_FIXTURE, "sweep")
    in_process(
        "sweep", "CartPole-v1", "--time", "0.01", "--seeds", "1-2", "--trials", 3, "--out", "sweep"
    )
    study = study_in(Path("sweep"))
    assert [trial.state for trial in study.trials] == [TrialState.COMPLETE] * 3
    assert len({trial.params["lr"] for trial in study.trials}) == 3
    assert read_summary(Path("sweep/trial-2/seed-2"))["seed"] == 2
    best = tomllib.loads(Path("sweep/best.toml").read_text())
    [(*_, run), *_] = study.user_attrs["confirmation-3"]
    assert best["lr"] == tomllib.loads(Path("sweep", run, "config.toml").read_text())["lr"]
    assert "time" not in best


@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_a_space_of_its_own_settings(method):
    assert len(read_space(default_search(find_method(method)), find_method(method))) >= 2


def test_searches_are_read_by_the_settings_own_kind():
    search = {"lr": "1e-4..1e-2", "epochs": "2..8", "schedule_steps": "5k,1M"}
    search |= {"hidden_sizes": "[8],[8, 8]", "activation": "relu, tanh", "recurrent": "true,false"}
    space = read_space(search, find_method("ppo"))
    assert {name: dimension.corners for name, dimension in space.items()} == {
        "lr": [1e-4, 1e-2],
        "epochs": [2, 8],
        "schedule_steps": [5000, 10**6],
        "hidden_sizes": [(8,), (8, 8)],
        "activation": ["relu", "tanh"],
        "recurrent": [True, False],
    }
    assert space["lr"].distribution.log
    assert not space["epochs"].distribution.log


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--search", "gama=0..1"], "Did you mean 'gamma'"),
        (["--search", "gamma=0.9..2"], "gamma must be"),
        (["--search", "lr=0.1..0.01"], "must rise"),
        (["--search", "lr=1e-4...1e-2"], "two ways"),
        (["--search", "lr=0.1"], "nothing to choose"),
        (["--search", "seed=1,2"], "cannot be searched"),
        (["--search", "frame_stack=1,2"], "only to an Atari id"),
        (["--search", "lr=0.1,0.2", "--lr", "0.1"], "both given and searched"),
        (["--out", Path(__file__).parent], "holds no sweep"),
    ],
)
def test_refusals_come_before_any_trial(flags, message):
    with pytest.raises(covey.InputError, match=message):
        in_process("sweep", "CartPole-v1", "--trials", 2, *flags)
    assert not list(Path().iterdir())
