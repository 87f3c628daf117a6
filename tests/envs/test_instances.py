"""An environment that the caller has built already."""

import threading

import pytest
from support.commands import read_episodes
from support.vectors import Relay, relays

import covey
from covey import InputError

pytestmark = pytest.mark.surveys


@pytest.mark.parametrize("kind", ["single", "NextStep", "sb3"])
@pytest.mark.parametrize("method", ["ppo", "impala"])
def test_it_is_the_one_that_trains_and_it_is_left_open(kind, method):
    env = Relay() if kind == "single" else relays(2, kind)
    first = env if kind == "single" else env.envs[0]
    first.lock = threading.Lock()  # which no other process could be sent
    run = covey.train(env, method=method, steps=120, quiet=True)
    assert first.episode > 15
    run = covey.resume(run.path, env=env, steps=240, quiet=True)
    assert covey.evaluate(run.agent, 2).scores[0] in (3, 6)
    assert (run.summary["steps"] in (240, 241), run.summary["workers"], first.is_closed) == (
        True,
        1,
        False,
    )


@pytest.mark.parametrize("make", [lambda: Relay(7), lambda: relays(1)])
def test_an_evaluation_costs_the_open_episode_and_spoils_no_other(make):
    settings = {"eval_every": 50, "eval_episodes": 1, "rollout_steps": 25}
    run = covey.train(make(), steps=300, settings=settings, quiet=True)
    assert len({(row["length"], row["return"]) for row in read_episodes(run.path)}) == 1
    assert len((run.path / "evaluations.csv").read_text().splitlines()) > 4
    assert run.summary["restarts"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 2}, r"cannot have workers=2.*lambda: Relay\(\.\.\.\)"),
        ({"envs_per_worker": 2}, r"cannot have envs_per_worker=2.*lambda: Relay"),
        ({"sync": "hogwild"}, "cannot have sync=hogwild"),
        ({"cluster": "local"}, "cannot have cluster=local"),
        ({"env_args": {"length": 4}}, "built already, so it can take no length"),
    ],
)
def test_what_needs_more_copies_is_refused_with_the_factory_to_write(options, message):
    with pytest.raises(InputError, match=message):
        covey.train(Relay(), **options)
