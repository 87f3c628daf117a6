"""A method of your own: advantage-weighted regression, on-policy (after Peng et al. 2019).

The policy imitates its own actions, each weighted by the exponential of its advantage.

covey train CartPole-v1 --method examples/method.py:WeightedRegression --set temperature=0.5
"""

from dataclasses import dataclass

import covey
from covey import ops


class WeightedRegression(covey.Method):
    @dataclass(frozen=True)
    class Settings(covey.Method.Settings):
        temperature: float = 1.0

    def learn(self, rollout, step):
        distribution, values, advantages, returns, scale = self.estimate_advantages(rollout, 0.95)
        valid = rollout.valid  # a vector environment may spend a row on a reset
        advantages, log_probs = advantages[valid], distribution.log_prob(rollout.actions)[valid]
        scores = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        weights = (scores / self.settings.temperature).exp().clamp(max=20)
        policy_loss = -(weights * log_probs).mean()
        value_loss = ops.value_loss(values / scale, returns / scale)[valid].mean()
        metrics = self.optimizer.minimize(policy_loss + value_loss)
        return metrics | {"policy_loss": policy_loss.item(), "value_loss": value_loss.item()}


if __name__ == "__main__":
    run = covey.train("CartPole-v1", method=WeightedRegression, steps=30_000)
    print(covey.evaluate(run.agent).mean)
