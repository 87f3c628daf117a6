"""Choosing between a policy and its compiled actor."""

from collections.abc import Callable

from covey.nets.encoders import Encoder
from covey.nets.inputs import ScaledInput
from covey.nets.policy import Actor, Policy


def fastest_actor(policy: Policy) -> Callable[[], Actor]:
    """A function that gives an actor for the policy's current weights, compiled if it can be."""
    scaler, *other_fields = policy.inputs
    sees_one_array = (
        not other_fields
        and isinstance(scaler, ScaledInput)
        and not (scaler.image_shape and (scaler.field.channels_first or scaler.field.is_stack))
    )
    has_our_layers = isinstance(policy.encoder, Encoder) and any(
        True for _ in policy.encoder.parameters()
    )
    if not (policy.settings.compile and sees_one_array and has_our_layers):
        return lambda: policy

    actor = None

    def refreshed() -> Actor:
        # Numba is slow to load, and a process that never acts should not wait for it.
        from covey.nets.compiled.actor import CompiledActor

        nonlocal actor
        actor = actor or CompiledActor(policy)
        return actor.refresh()

    return refreshed
