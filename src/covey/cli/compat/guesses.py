"""The right spelling of a flag that a user has guessed."""

import difflib
from collections.abc import Sequence

from covey.cli.compat.tools import TOOLS

_OTHER_NAMES = {"learning_rate": "lr", "ent_coef": "entropy_weight", "timesteps": "steps"}
_OTHER_NAMES |= {f"{prefix}episodes": "steps" for prefix in ("", "n_", "num_", "max_")}


def spelling_of(flag: str, own_flags: Sequence[str]) -> str | None:
    """The cure, if covey has a setting by that name, by one like it, or by an old tool's."""
    from covey.config.catalogue import settings_of
    from covey.methods.registry import built_in_methods

    settings = [name for method in built_in_methods() for name in settings_of(method, True)]
    old = [tool.spellings[flag].meaning for tool in TOOLS if flag in tool.spellings]
    name = flag.lstrip("-").replace("-", "_")
    own = [flag.lstrip("-").replace("-", "_") for flag in own_flags]
    names = [
        spelling
        for spelling in (name, _OTHER_NAMES.get(name), *old)
        if spelling in (*settings, "env")
    ]
    names += difflib.get_close_matches(name, [*own, *settings], n=1, cutoff=0.7)
    if not names:
        return None
    if names[0] == "env":
        return "Name the environment with no flag, as in: covey train CartPole-v1"
    right = f"--{str(names[0]).replace('_', '-')}"
    return f"Use {right}." if right in own_flags else f"Use --set {names[0]}=VALUE."
