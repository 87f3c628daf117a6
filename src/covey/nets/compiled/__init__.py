"""`Policy.act` for pictures, as compiled loops. The PyTorch modules stay the reference.

Between emulator steps PyTorch's long call paths fall out of the CPU's caches, so acting in a few
environments costs several times its arithmetic. docs/performance.md has the timings.
"""

from collections.abc import Callable

from covey.nets.heads import CategoricalHead
from covey.nets.inputs import ScaledInput
from covey.nets.policy import Actor, Policy


def fastest_actor(policy: Policy) -> Callable[[], Actor]:
    """A function that gives an actor for the policy's current weights, compiled if it can be."""
    scaler, *other_fields = policy.inputs
    sees_one_picture = (
        not other_fields
        and isinstance(scaler, ScaledInput)
        and scaler.image_shape
        and not scaler.channels_first
    )
    if policy.settings.compile and sees_one_picture and isinstance(policy.actor, CategoricalHead):
        from covey.nets.compiled.actor import CompiledActor  # Numba is slow to load

        return CompiledActor(policy).refresh
    return lambda: policy
