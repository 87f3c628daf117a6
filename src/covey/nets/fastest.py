"""Choosing between a policy and its compiled actor."""

from collections.abc import Callable

from torch import nn

from covey.nets.encoders import Encoder
from covey.nets.inputs import ScaledInput
from covey.nets.policy import Actor, Policy


def is_dense(policy: Policy) -> bool:
    """Whether its encoder is covey's own, and has no image to convolve."""
    encoder = policy.encoder
    return type(encoder) is Encoder and all(
        isinstance(one, nn.Identity) for one in encoder.branches
    )


def fastest_actor(policy: Policy) -> Callable[[], Actor]:
    """A function that gives an actor for the policy's current weights, compiled if it can be."""
    scaler, *other_fields = policy.inputs
    sees_one_image = (
        not other_fields
        and isinstance(scaler, ScaledInput)
        and not (scaler.field.channels_first or scaler.field.is_stack)
        and isinstance(policy.encoder, Encoder)
        and any(True for _ in policy.encoder.parameters())
    )
    if not (policy.settings.compile and (is_dense(policy) or sees_one_image)):
        return lambda: policy

    actor = None

    def refreshed() -> Actor:
        # Numba is slow to load, and a process that never acts should not wait for it.
        from covey.nets.compiled.actor import CompiledActor

        nonlocal actor
        actor = actor or CompiledActor(policy)
        return actor.refresh()

    return refreshed
