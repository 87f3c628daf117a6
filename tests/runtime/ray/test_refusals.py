"""What is refused before Ray is touched."""

import sys

import pytest
from tasks import Ladder

import covey
from covey.config.layers import overlay
from covey.config.resolve import resolve
from covey.runtime.ray.shipping import pack_files
from covey.utils.user_code import import_source
from covey.utils.user_files import copy_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({"cluster": address}, "HOST:PORT")
            for address in ("auto", "ray://a:1", "a:0", "a:70000", "")
        ),
        ({"sync": "hogwild", "method": "a3c"}, "one machine only.*uses server"),
        ({"method": "nec"}, "one worker"),
        ({"method": "a3c-cts"}, "too large to send"),
        ({"method": "a3c", "settings": {"shared_optimizer": False}}, "one optimiser"),
        ({"settings": {"ship": "absent.csv"}}, "no such file"),
    ],
)
def test_what_cannot_work_on_a_cluster_is_refused(options, message, tmp_path):
    with pytest.raises(covey.InputError, match=message):
        covey.train(Ladder, **{"cluster": "local", "workers": 1} | options)
    assert not list(tmp_path.iterdir())


def test_too_much_luggage_is_refused(tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(101 << 20)
    with pytest.raises(covey.InputError, match="more than 100 MiB"):
        covey.train("CartPole-v1", cluster="local", settings={"ship": "large"})


def test_only_what_is_imported_travels(tmp_path):
    sources = {"env.py": "def make():\n    import near\n", "near.py": "from tools import far"}
    sources |= {"tools/__init__.py": "", "tools/far.py": "from . import last", "tools/last.py": ""}
    for name, text in (sources | {"keys.py": "", "tools/spare.py": ""}).items():
        (tmp_path / "sim" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "sim" / name).write_text(text)
    import_source("sim/env.py")
    pack_files([], tmp_path / "luggage")
    sent = copy_of(tmp_path / "sim", tmp_path / "luggage")
    assert {file.relative_to(sent).as_posix() for file in sent.rglob("*.py")} == set(sources)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(covey.InputError, match="'cluster' extra"):
        covey.train("CartPole-v1", cluster="local")


@pytest.mark.parametrize(
    ("method", "sync"),
    [("a3c", "server"), ("dqn", "server"), ("trpo", "lockstep"), ("impala", "central")],
)
def test_a_laptops_config_moves_to_the_methods_mode_and_keeps_the_cluster_until_told(method, sync):
    laptop = resolve("CartPole-v1", {}, {"method": method})
    config = resolve("CartPole-v1", {}, overlay(laptop.values(), {"cluster": "local"}))
    assert config.sync == sync
    assert resolve("CartPole-v1", {}, config.values()).cluster.cluster == "local"
    home = resolve("CartPole-v1", {}, overlay(config.values(), {"cluster": "none"}))
    assert "cluster" not in home.to_text()
