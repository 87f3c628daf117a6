import json
import pickle
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import safetensors.torch
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import covey
from covey import InputError
from covey.methods.registry import owner_of_kind
from covey.runtime.job import Rollback
from covey.storage import model_file
from covey.storage.model_file import Model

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
        model.freeze().save(tmp_path / "future.safetensors")
    with pytest.raises(InputError, match=r"format_version 99.*Upgrade covey"):
        covey.load("future.safetensors")


def test_weights_that_are_not_finite_never_replace_a_good_file(cartpole_run, tmp_path):
    path = Path(shutil.copy(cartpole_run.path / "agent.safetensors", tmp_path))
    model, before = Model.load(path, None), path.read_bytes()
    model.policy.critic.linear.bias.data.fill_(torch.nan)
    with pytest.raises(Rollback, match="finite"):
        model.freeze().save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "claim",
    [
        {"network": {"hidden_sizes": [16_000] * 20}},
        {"network": {"hidden_sizes": [1] * 100_000}},
        {"network": {"recurrent": True, "lstm_size": 10**9}},
        {"observation_space": {"shape": [10**6, 10**6]}},
        {"action_space": {"n": 10**12}},
        {"variant": {"kind": "repeat", "max_repeat": 10**12}},
        {"variant": {"kind": "episodic", "memory_size": 10**7, "key_size": 4096}},
    ],
    ids=lambda claim: str(claim)[:50],
)
def test_absurd_sizes_are_refused_without_being_allocated(cartpole_run, claim):
    description, tensors = model_file._read(cartpole_run.path / "agent.safetensors")
    for key, changes in claim.items():
        known = description[key].keys()
        if key == "variant":
            known |= vars(owner_of_kind(changes["kind"], "").policy_class.Options()).keys()
        assert changes.keys() <= known
        description[key] |= changes
    text = json.dumps(description)
    sealed = {"covey": text, "sha256": model_file._checksum(text, tensors)}
    safetensors.torch.save_file(tensors, "absurd.safetensors", sealed)
    with memory_capped(extra=500 << 20), pytest.raises(InputError) as refusal:
        covey.load("absurd.safetensors")
    assert "absurd.safetensors" in str(refusal.value)
    assert not re.search("alloc|memory", str(refusal.value), re.I)


@contextmanager
def memory_capped(extra):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + extra, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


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


def test_an_export_is_not_called_damaged():
    Path("pole.onnx").write_bytes(b"onnx")
    with pytest.raises(InputError, match=r"is an export.*run folder"):
        covey.load("pole.onnx")
