"""An environment of your own: nested observations, two kinds of action, a mask and an image.

covey check examples/environment.py:Courier
covey train examples/environment.py:Courier --steps 50k --set log_info=is_success --out runs/town
covey watch runs/town
"""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

MOVES = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])


class Courier(gym.Env):
    """Cross a square town to an address. Each step picks a heading and a distance."""

    metadata = {"simulation": True}  # noqa: RUF012 - so resume may replay an open episode

    def __init__(self, size=10.0):
        self.size = size
        place = Box(0, size, (2,))
        self.observation_space = Dict(position=place, address=place)
        self.action_space = Dict(heading=Discrete(4), distance=Box(0, 2, (1,)))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.address = self.np_random.uniform(0, self.size, (2, 2))
        self.steps = 0
        return self._observe(), {}

    def step(self, action):
        move = MOVES[action["heading"]] * action["distance"]
        self.position = np.clip(self.position + move, 0, self.size)
        self.steps += 1
        gap = np.linalg.norm(self.address - self.position)
        arrived = bool(gap < 1)
        return self._observe(), -gap / self.size, arrived, self.steps == 50, {"is_success": arrived}

    def action_masks(self):
        """No heading into a wall that the courier already stands at."""
        ahead = self.position + 1e-6 * MOVES
        return ((ahead >= 0) & (ahead <= self.size)).all(axis=1)

    def render(self):
        """For `covey watch`: any [height, width, 3] array of bytes will do."""
        image = np.full((64, 64, 3), 240, np.uint8)
        for place, color in ((self.address, (40, 160, 70)), (self.position, (220, 60, 50))):
            x, y = (place / self.size * 60).astype(int)
            image[60 - y : 64 - y, x : x + 4] = color
        return image

    def _observe(self):
        return {"position": np.float32(self.position), "address": np.float32(self.address)}


if __name__ == "__main__":
    import covey

    run = covey.train(Courier, steps=30_000, settings={"log_info": ["is_success"]})
    print(covey.evaluate(run.agent).mean)
