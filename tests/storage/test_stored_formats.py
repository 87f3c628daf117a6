"""What each release wrote still opens, resumes and plays. `fixtures/write.py` made the folders."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from fixtures.write import behaviour
from support.commands import read_metrics

import covey
from covey.config.resolve import resolve

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.slow
@pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("format-*/*/")), ids=lambda p: f"{p.parent.name}-{p.name}"
)
def test_a_run_folder_plays_as_it_did_and_resumes_whole(folder):
    expected = json.loads((folder / "expected.json").read_text())
    copy = Path(shutil.copytree(folder, "copy"))
    (copy / "agent.safetensors").unlink()
    steps = covey.resume(copy, quiet=True).summary["steps"]
    from_file, from_checkpoint = covey.load(folder), covey.load(copy)
    for name, numbers in behaviour(from_file).items():
        np.testing.assert_allclose(numbers, expected[name], rtol=1e-4, atol=1e-6)
    torch.testing.assert_close(
        *(x._model.policy.state_dict() for x in (from_file, from_checkpoint))
    )

    assert covey.resume(copy, steps=steps + 32, quiet=True).summary["steps"] == steps + 32
    assert "replay_warmup" not in read_metrics(copy)[-1]
    if ":" not in from_file._model.env:  # a known simulation, so its open episodes went on
        assert not (copy / "incidents.log").exists()

    again = covey.train(config=folder / "config.toml", quiet=True)
    then, now = (tomllib.loads((x / "config.toml").read_text()) for x in (folder, again.path))
    assert {name for name in then if then[name] != now.get(name)} <= {
        "format_version",
        "replay_timeout",
    }
    shapes = [
        {n: x.shape for n, x in a._model.policy.state_dict().items()}
        for a in (again.agent, from_file)
    ]
    assert shapes[0] == shapes[1]


def test_a_run_on_a_preset_that_is_gone_resumes_on_its_own_settings():
    copy = Path(shutil.copytree(FIXTURES / "format-1/atari", "copy"))
    text = (copy / "config.toml").read_text()
    (copy / "config.toml").write_text(text.replace('"tuned"', '"long-atari"'))
    assert covey.resume(copy, steps=128, quiet=True).summary["steps"] == 128
    then, now = map(tomllib.loads, (text, (copy / "config.toml").read_text()))
    assert (now["frame_size"], now["lr"]) == (then["frame_size"], then["lr"])


def test_a_long_run_from_a_saved_agent_keeps_its_frames_and_its_network():
    folder = FIXTURES / "format-1/atari"
    then = tomllib.loads((folder / "config.toml").read_text())
    now = resolve(then["env"], {}, {"init_from": str(folder), "steps": "5M"}).values()
    for name in ("frame_size", "frame_stack", "conv_layers", "hidden_sizes"):
        assert np.array_equal(now[name], then[name])


def test_an_old_config_is_the_same_experiment_or_says_what_differs(capfd):
    text = (FIXTURES / "format-1/masked/config.toml").read_text()
    Path("old.toml").write_text(text.replace("muon_damping = false\n", ""))
    run = covey.train(config="old.toml")
    said = capfd.readouterr().err
    assert "old.toml has no muon_damping, so it is true" in said
    assert "the losses from replay have one weight" in said
    assert said.count("has no") == 1
    assert read_metrics(run.path)[-1]["lr"] == pytest.approx(1.5e-3, rel=0.01)  # its own schedule


def test_an_old_run_that_is_extended_past_its_schedule_gets_a_longer_one(capfd):
    def stop(row):
        raise covey.Stop

    shutil.copytree(FIXTURES / "format-1/gaussian", "run")
    covey.resume("run", steps="2M", callback=stop)
    assert "stretched" in capfd.readouterr().err
    assert tomllib.loads(Path("run/config.toml").read_text())["follow_budget"] == ["schedule_steps"]
