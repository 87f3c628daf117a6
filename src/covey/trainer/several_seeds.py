"""`covey.train_seeds`: the same run with several seeds."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from covey.config.settings import RunSettings
from covey.envs.source import EnvLike
from covey.errors import InputError
from covey.storage.folder import RunFolder, new_folder_names
from covey.storage.seed_sets import claim_seeds
from covey.trainer.runner import Run
from covey.trainer.training import PathLike, train
from covey.utils.settings import build
from covey.utils.user_code import bracketed_name

_MOST_SEEDS = 1000


def train_seeds(
    env: EnvLike | None = None,
    seeds: Iterable[int] | str = "1-3",
    *,
    out: PathLike | None = None,
    **keywords: Any,
) -> list[Run]:
    """Train once for each seed, in turn, into `out/seed-N`. Other keywords are `train`'s.

    `seeds` is a list or a range, or text such as "1-5" or "1,4,9".
    """
    if keywords.pop("seed", None) is not None or "seed" in (keywords.get("settings") or {}):
        raise InputError("Give --seed or --seeds, not both.")
    numbers = read_seeds(seeds)
    if out is None:
        label = env if isinstance(env, str) else bracketed_name(env) if env else "run"
        out = next(path for path in new_folder_names(label, "seeds") if not path.exists())
    parent = RunFolder(Path(out))
    if parent.has_begun:
        parent.require_unused()
    for seed in numbers:  # now, not hours in
        parent.of_seed(seed).require_unused()
    made = [path for path in (parent.path, *parent.path.parents) if not path.exists()]
    parent.make()
    claim_seeds(parent, numbers)
    with parent.held():
        try:
            return [
                train(env, seed=seed, out=parent.of_seed(seed).path, **keywords) for seed in numbers
            ]
        except InputError:
            if not parent.of_seed(numbers[0]).has_begun:  # a refusal leaves nothing behind
                claim_seeds(RunFolder(parent.path), numbers, give_up=True)
                for empty in made:
                    RunFolder(empty).remove_if_empty()
            raise


def read_seeds(seeds: Iterable[int] | str) -> list[int]:
    refusal = InputError(
        f"seeds must be 1 to {_MOST_SEEDS} different whole numbers, as in 1-5 or 1,4,9, "
        f"but it is {seeds!r}."
    )
    groups: list[Iterable[int]] = []
    if isinstance(seeds, str):
        for part in seeds.strip("[] ").split(","):
            ends = re.fullmatch(r"\s*(\d{1,19})\s*(?:-\s*(\d{1,19})\s*)?", part)
            if ends is None or int(ends[1]) > int(ends[2] or ends[1]):
                raise refusal
            groups.append(range(int(ends[1]), int(ends[2] or ends[1]) + 1))
    elif isinstance(seeds, Iterable):
        groups.append(seeds)

    numbers: list[int] = []
    for seed in (number for group in groups for number in group):
        number = build(RunSettings, {"seed": seed}).seed
        if number is None or number in numbers or len(numbers) == _MOST_SEEDS:
            raise refusal
        numbers.append(number)
    if not numbers:
        raise refusal
    return numbers
