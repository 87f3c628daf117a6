"""Every setting, for `covey list settings` and the manual's reference."""

from collections.abc import Iterator

from covey.envs.atari.settings import AtariSettings
from covey.methods.pseudo_counts import DensitySettings
from covey.methods.registry import METHODS
from covey.runs.resolve import COMMON_GROUPS
from covey.settings import Setting, declared


def settings_by_group() -> Iterator[tuple[str, list[Setting]]]:
    """A method's settings build on broader groups, and each is shown under the broadest."""
    lineages = (entry.method_class.Settings.__mro__[-2::-1] for entry in METHODS.values())
    groups = dict.fromkeys(group for lineage in lineages for group in lineage)
    for group in (*COMMON_GROUPS, DensitySettings, *groups, AtariSettings):
        yield group.__doc__ or "", [s for s in declared(group) if s.name in group.__annotations__]
