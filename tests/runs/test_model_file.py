import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import covey
from covey import InputError
from covey.runs import model_file
from covey.runs.model_file import Model

FIXTURES = Path(__file__).parents[1] / "fixtures"
reuses_its_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@reuses_its_folder
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 7), st.booleans())
def test_a_damaged_file_is_refused_or_reads_the_same(cartpole_run, tmp_path, where, bit, cut):
    content = bytearray((cartpole_run.path / "agent.safetensors").read_bytes())
    position = int(where**3 * len(content))  # mostly near the front, where the header is
    content[position] ^= 1 << bit
    (tmp_path / "damaged.safetensors").write_bytes(content[:position] if cut else content)
    with pytest.raises(InputError, match=r"damaged\.safetensors is damaged"):
        covey.load("damaged.safetensors")


@pytest.mark.parametrize(
    "content", [pickle.dumps({"a": 1}), safetensors.torch.save({"weight": torch.zeros(1)})]
)
def test_other_kinds_of_file_are_refused(content, tmp_path):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(InputError, match="not a covey model file"):
        covey.load("other")


def test_a_newer_format_asks_for_an_upgrade(cartpole_run, tmp_path, monkeypatch):
    model = Model.load(cartpole_run.path / "agent.safetensors", None)
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        model.save(tmp_path / "future.safetensors")
    with pytest.raises(InputError, match=r"format_version 99.*Upgrade covey"):
        covey.load("future.safetensors")


def test_weights_that_are_not_finite_never_replace_a_good_file(cartpole_run, tmp_path):
    path = Path(shutil.copy(cartpole_run.path / "agent.safetensors", tmp_path))
    model, before = Model.load(path, None), path.read_bytes()
    model.policy.critic.linear.bias.data.fill_(torch.nan)
    with pytest.raises(covey.RunFailed, match="finite"):
        model.save(path)
    assert path.read_bytes() == before


def test_a_bare_model_file_never_imports_but_its_run_folder_may(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from pathlib import Path\nfrom support.envs import Counter\nPath('imported').touch()\n"
    )
    run = covey.train("mine.py:Counter", steps=10, env_args={"length": 4}, quiet=True)
    (tmp_path / "imported").unlink()

    agent = covey.load(run.path / "agent.safetensors")
    with pytest.raises(InputError, match="never imports code"):
        agent.make_env()
    from_folder = covey.load(run.path)
    assert not (tmp_path / "imported").exists()

    assert from_folder.make_env().length == 4
    assert covey.load(run.path / "agent.safetensors", env="mine.py:Counter").make_env().length == 4


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("format-*/*/")), ids=lambda p: p.name)
def test_run_folders_of_every_format_still_open_whole(folder):
    expected = json.loads((folder / "expected.json").read_text())
    agent = covey.load(folder)
    observation, _ = agent.make_env().reset(seed=0)
    assert agent.value(observation) == pytest.approx(expected["value"], rel=1e-4)
    np.testing.assert_allclose(agent.act(observation, True), expected["action"], rtol=1e-4)
    again = covey.train(config=folder / "config.toml", steps=10, quiet=True)
    assert again.summary["seed"] == json.loads((folder / "summary.json").read_text())["seed"]
