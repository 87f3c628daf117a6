"""An encoder of your own: a residual network for vector observations.

covey train CartPole-v1 --encoder examples/encoder.py:Residual --set "encoder_args={width=32}"
"""

from gymnasium.spaces import flatdim
from torch import nn


class Residual(nn.Module):
    def __init__(self, observation_space, width=64, blocks=1):
        super().__init__()
        self.features_dim = width
        self.entry = nn.Linear(flatdim(observation_space), width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(blocks)
        )

    def forward(self, observations):
        features = self.entry(observations.flatten(1))
        for block in self.blocks:
            features = features + block(features)
        return features


if __name__ == "__main__":
    import covey

    run = covey.train("CartPole-v1", encoder=Residual, steps=20_000)
    print(covey.evaluate(run.agent).mean)
