"""Files cut short or with a bit flipped: a fall-back or a refusal, and never other weights."""

import random
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import torch

import covey
from faults.live_run import outcome

FILES = ("manifest.json", "state.safetensors", "config.toml", "agent.safetensors")
_STEPS = 384


def damage() -> dict[str, Any]:
    """250 random faults in each kind of file."""
    rng = random.Random(1)
    with tempfile.TemporaryDirectory() as parent:
        sample = Sample(Path(parent))
        results = {
            name: Counter(
                sample.try_damage(name, rng.random(), rng.choice([None, rng.randrange(8)]))
                for _ in range(250)
            )
            for name in FILES
        }
    return {"rows": [{"file": name, **counts} for name, counts in results.items()]}


class Sample:
    """A small run, stopped with several checkpoints, and where it would have ended."""

    def __init__(self, parent: Path) -> None:
        self._stopped, self._copy = parent / "stopped", parent / "copy"
        options = {"method": "a2c", "envs_per_worker": 2, "seed": 1, "quiet": True}
        options["settings"] = {"hidden_sizes": [8], "checkpoint_every": 1e-9, "follow_budget": []}
        covey.train("CartPole-v1", steps=256, out=self._stopped, **options)
        unbroken = covey.train("CartPole-v1", steps=_STEPS, out=parent / "unbroken", **options)
        self._expected = outcome(unbroken.path)

    def try_damage(self, name: str, where: float, bit: int | None) -> str:
        """Flip a bit at that share of the file's length, or with no bit, cut the file there."""
        shutil.rmtree(self._copy, ignore_errors=True)
        shutil.copytree(self._stopped, self._copy)
        path = max(self._copy.rglob(name))
        content = bytearray(path.read_bytes())
        position = int(where * len(content))
        if bit is None:
            del content[position:]
        else:
            content[position] ^= 1 << bit
        path.write_bytes(content)
        try:
            return self._load() if name == "agent.safetensors" else self._resume()
        except covey.InputError as error:
            message = str(error)
        assert name in message
        return "refused"

    def _load(self) -> str:
        observation = torch.ones(4).numpy()
        values = {covey.load(run).value(observation) for run in (self._copy, self._stopped)}
        assert len(values) == 1
        return "unharmed"

    def _resume(self) -> str:
        covey.resume(self._copy, steps=_STEPS, quiet=True)
        assert outcome(self._copy) == self._expected
        log = self._copy / "incidents.log"
        return "fell back" if log.exists() and "Falling back" in log.read_text() else "unharmed"
