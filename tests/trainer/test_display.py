import pytest

from covey.config.resolve import resolve
from covey.storage.folder import RunFolder
from covey.trainer.display import Display
from covey.trainer.runner import prepare_method


@pytest.fixture
def show(tmp_path, capfd, monkeypatch):
    """What a run of 100k steps prints for some (step, seconds)."""
    monkeypatch.setattr("covey.trainer.display.usable_cores", lambda: 2)
    config = resolve("CartPole-v1", {}, {"steps": 100_000, "workers": 1})
    display = Display(config, prepare_method(config), RunFolder(tmp_path), 0, quiet=False)

    def show(*rows):
        for step, seconds in rows:
            display.update({"step": step, "seconds": seconds, "score": None})
        return capfd.readouterr().err

    return show


def test_a_pause_to_evaluate_is_not_taken_for_the_pace(show):
    said = show((0, 0), (10_000, 10), (10_100, 100))
    assert said.endswith("1,000 steps/s  0:01:30 left\n")
    assert "slow" not in said


def test_a_run_that_stays_slow_is_told_of_its_idle_cores(show):
    said = show((0, 0), (10_000, 10), (11_000, 20), (12_000, 30))
    assert "100 steps/s  0:14:40 left" in said
    assert "--workers 2 would use every core" in said
