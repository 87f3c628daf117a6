"""Goal-conditioned environments, as Gymnasium-Robotics defines them."""

from typing import Any

import gymnasium as gym

from covey.envs.live import find_attribute
from covey.spaces import ObservationReader
from covey.spaces.goals import GoalReward, goal_fields
from covey.utils.user_code import describe_failure


def look_for_goals(env: gym.Env[Any, Any], observation: Any) -> tuple[bool, list[str]]:
    """Whether its steps can be given other goals, and a note if it has goals but they cannot."""
    if not (fields := goal_fields(env.observation_space)):
        return False, []
    if not callable(compute_reward := find_attribute(env, "compute_reward")):
        return False, ["Its goals cannot be relabelled in hindsight, for want of compute_reward."]
    shown = ObservationReader(env.observation_space).read_one(observation)
    try:
        GoalReward(env.observation_space, compute_reward)(*(shown[one.name] for one in fields))
    except Exception as error:
        return False, [
            "Its goals cannot be relabelled in hindsight, since compute_reward(achieved_goal, "
            f"desired_goal, {{}}) raised {describe_failure(error)}."
        ]
    return True, []
