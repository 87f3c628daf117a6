"""A quick slice of the fault injection in benchmarks/faults. Each trial asserts its promises."""

import pytest
from faults import damage, disks, kills, stops
from hypothesis import given, settings
from hypothesis import strategies as st
from support.marks import posix_only, thorough

pytestmark = pytest.mark.slow

mounts = pytest.mark.skipif(not disks.can_mount(), reason="needs a mount namespace")


@posix_only
@pytest.mark.parametrize(
    "mode", [thorough(mode) if mode in ("local", "central") else mode for mode in kills.MODES]
)
def test_a_run_outlives_random_kills(mode):
    assert sum(kills.kill_and_finish(mode, seed=1, count=2)["kills"].values()) == 2


@posix_only
@pytest.mark.thorough
def test_signals_leave_lockstep_exact():
    first, second = stops.stop_by_signals("ppo", recurrent=True, count=2)
    assert 0 < first < second


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return damage.Sample(tmp_path_factory.mktemp("damage"))


@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("manifest.json", {"fell back", "unharmed"}),
        ("state.safetensors", {"fell back"}),
        ("config.toml", {"refused", "unharmed"}),
        ("agent.safetensors", {"refused"}),
    ],
)
@settings(max_examples=25)
@given(where=st.floats(0, 1, exclude_max=True), bit=st.none() | st.integers(0, 7))
def test_damage_never_gives_other_weights(sample, name, allowed, where, bit):
    assert sample.try_damage(name, where, bit) in allowed


@mounts
@pytest.mark.parametrize("mode", ["local", thorough("hogwild")])
def test_a_full_disk_leaves_a_whole_checkpoint(mode):
    assert "covey resume disk/run" in disks.fill_the_disk(mode)["message"]


@mounts
def test_a_read_only_folder_is_refused():
    assert "Make it writable" in disks.resume_read_only()
