import sys

import psutil
import pytest

from covey.utils import disk, system


@pytest.mark.skipif(sys.platform == "darwin", reason="it has no affinity")
@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/", {"cpu.max": "300000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/job/step", {"job/cpu.max": "20000 100000", "job/step/cpu.max": "max 100000"}, 1),
        ("3:cpu,cpuacct:/", {"cpu.cfs_quota_us": "400000", "cpu.cfs_period_us": "100000"}, 4),
        ("3:cpu,cpuacct:/", {"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_a_quota_limits_the_cores_in_either_version(own, files, cores, tmp_path, monkeypatch):
    for name, text in files.items():
        file = tmp_path / own.split(":")[1] / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n")
    (tmp_path / "own").write_text(f"{own}\n")
    monkeypatch.setattr(system, "_CGROUPS", tmp_path)
    monkeypatch.setattr(system, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: range(8))
    assert system.usable_cores() == cores


def test_a_file_that_is_held_is_waited_for_but_not_for_ever(monkeypatch):
    refusals = [PermissionError()] * 2

    def change():
        if refusals:
            raise refusals.pop()

    monkeypatch.setattr(disk, "_HELD_SECONDS", 10)
    disk.patiently(change)
    assert not refusals
    refusals += [PermissionError()] * 100
    monkeypatch.setattr(disk, "_HELD_SECONDS", 0.1)
    with pytest.raises(PermissionError):
        disk.patiently(change)
