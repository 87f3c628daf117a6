"""The probabilities of discrete actions, under any kind of policy."""

import torch
from torch import Tensor

from covey.nets.q_policy import ActionValues
from covey.ops import Categorical, Distribution
from covey.ops.distributions import Joint, MultiCategorical


def chances_of(distribution: Distribution) -> list[Tensor]:
    """Of each choice's options, which may be padded, at one step. For a plan, of one made now."""
    match distribution:
        case Categorical():
            return [distribution.logits.flatten().softmax(0)]
        case MultiCategorical():
            return list(distribution.choices.logits.flatten(0, -2).softmax(1))
        case Joint():
            return [chances for part in distribution.parts for chances in chances_of(part)]
        case ActionValues():
            [joint] = chances_of(distribution.playing())
            options = torch.from_numpy(distribution.combinations.actions).reshape(len(joint), -1)
            return [column.bincount(joint) for column in options.T]
    first_action = getattr(distribution, "first_action", None)
    return chances_of(first_action()) if first_action else []
