"""Distributions, advantages and losses, each with its slope. `ops` has their references."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from covey.kernels import compiled, inner
from covey.kernels.products import Floats

Flags: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.int64]

_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
_LOG_TWO = math.log(2)


@compiled
def advantages(
    rewards: Floats,
    values: Floats,
    finals: Floats,
    terminated: Flags,
    truncated: Flags,
    gamma: float,
    gae_lambda: float,
    out: Floats,
) -> None:
    """GAE. `values` has a row more than the rest, and `finals` a value for each end, in order."""
    steps, envs = rewards.shape
    ends = len(finals)
    for t in range(steps - 1, -1, -1):
        for env in range(envs - 1, -1, -1):
            if terminated[t, env] or truncated[t, env]:
                ends -= 1
                future = 0.0 if terminated[t, env] else finals[ends]
            else:
                future = values[t + 1, env] + (gae_lambda * out[t + 1, env] if t + 1 < steps else 0)
            out[t, env] = rewards[t, env] + gamma * future - values[t, env]


@compiled
def greedy_targets(
    rewards: Floats,
    discounts: Floats,
    preferences: Floats,
    legal: Flags,
    values: Floats,
    out: Floats,
) -> None:
    """Each reward, and the discounted value of the legal action that is most preferred."""
    for row in range(len(out)):
        best, choice = -np.inf, 0
        for k in range(values.shape[1]):
            if legal[row, k] and preferences[row, k] > best:
                best, choice = preferences[row, k], k
        out[row] = rewards[row] + discounts[row] * values[row, choice]


@compiled
def softmax_forward(
    logits: Floats,
    legal: Flags,
    bounds: Indices,
    actions: Indices,
    log_probs: Floats,
    chances: Floats,
) -> float:
    """For the choices that lie between `bounds`. Returns the sum of the entropies.

    Each logit becomes the entropy's slope along it.
    """
    entropy_sum = 0.0
    for row in range(len(logits)):
        log_probs[row] = 0
        for choice in range(len(bounds) - 1):
            options = range(np.uint64(bounds[choice]), np.uint64(bounds[choice + 1]))
            peak, total, entropy = np.float32(-np.inf), np.float32(0), np.float32(0)
            for k in options:
                logits[row, k] = logits[row, k] if legal[row, k] else -1e9
                peak = max(peak, logits[row, k])
            for k in options:
                chances[row, k] = math.exp(logits[row, k] - peak)
                total += chances[row, k]
            log_total = math.log(total)
            for k in options:
                chances[row, k] /= total
                logits[row, k] = logits[row, k] - peak - log_total
                entropy -= chances[row, k] * logits[row, k]
            log_probs[row] += logits[row, bounds[choice] + actions[row, choice]]
            for k in options:
                logits[row, k] = -chances[row, k] * (logits[row, k] + entropy)
            entropy_sum += float(entropy)
    return entropy_sum


@compiled
def softmax_backward(
    slopes: Floats,
    chances: Floats,
    bounds: Indices,
    actions: Indices,
    of_log_probs: Floats,
    of_entropy: float,
) -> None:
    """The entropy's `slopes` become the gradient of the logits."""
    for row in range(len(slopes)):
        for k in range(slopes.shape[1]):
            slopes[row, k] = of_entropy * slopes[row, k] - of_log_probs[row] * chances[row, k]
        for choice in range(len(bounds) - 1):
            slopes[row, bounds[choice] + actions[row, choice]] += of_log_probs[row]


@compiled
def gaussian_forward(means: Floats, log_std: Floats, actions: Floats, log_probs: Floats) -> float:
    """Returns the sum of the entropies. Each mean becomes its action's distance, in deviations."""
    entropy = 0.0
    for row in range(len(means)):
        log_probs[row] = 0
    for x in range(len(log_std)):
        precision = math.exp(-log_std[x])
        entropy += log_std[x] + 0.5 + _HALF_LOG_TWO_PI
        for row in range(len(means)):
            means[row, x] = distance = (actions[row, x] - means[row, x]) * precision
            log_probs[row] -= distance * distance / 2 + log_std[x] + _HALF_LOG_TWO_PI
    return entropy * len(means)


@compiled
def gaussian_backward(
    distances: Floats, log_std: Floats, of_log_probs: Floats, of_entropy: float, of_log_std: Floats
) -> None:
    """The `distances` become the gradient of the means."""
    for x in range(len(log_std)):
        precision, total = math.exp(-log_std[x]), of_entropy * len(distances)
        for row in range(len(distances)):
            total += of_log_probs[row] * (distances[row, x] * distances[row, x] - 1)
            distances[row, x] *= of_log_probs[row] * precision
        of_log_std[x] = total


@compiled
def squashed_forward(
    moments: Floats,
    log_std_range: tuple[float, float, float],
    noise: Floats,
    actions: Floats,
    log_probs: Floats,
) -> None:
    """A row of `moments` has the means, and then how far each log deviation is from the first.

    `log_std_range` is the lowest, the first and the highest.
    """
    (low, first, high), size = log_std_range, noise.shape[1]
    for row in range(len(moments)):
        total = 0.0
        for x in range(size):
            log_std = np.float32(min(max(moments[row, size + x] + first, low), high))
            drawn = moments[row, x] + math.exp(log_std) * noise[row, x]
            fall = math.exp(np.float32(-2) * abs(drawn))
            rise = np.float32(1) + fall
            actions[row, x] = math.copysign((1 - fall) / rise, drawn)
            log_slope = 2 * (_LOG_TWO - abs(drawn) - math.log(rise))
            total -= noise[row, x] * noise[row, x] / 2 + log_std + _HALF_LOG_TWO_PI + log_slope
        log_probs[row] = total


@compiled
def squashed_backward(
    moments: Floats,
    log_std_range: tuple[float, float, float],
    noise: Floats,
    actions: Floats,
    of_actions: Floats,
    of_log_prob: float,
) -> None:
    """The `moments` become their gradient, through the draw."""
    (low, first, high), size = log_std_range, noise.shape[1]
    for row in range(len(moments)):
        for x in range(size):
            action, log_std = actions[row, x], np.float32(moments[row, size + x] + first)
            of_drawn = of_actions[row, x] * (1 - action * action) + 2 * action * of_log_prob
            of_log_std = of_drawn * math.exp(log_std) * noise[row, x] - of_log_prob
            moments[row, x] = of_drawn
            moments[row, size + x] = of_log_std if low <= log_std <= high else 0


@inner
def clipped_surrogate(
    log_probs: Floats,
    drawn_at: Floats,
    advantages: Floats,
    standardizes: bool,
    clip_range: float,
    weight: float,
) -> tuple[float, float, float]:
    """Sums of PPO's loss, its estimate of the KL divergence, and the ratios out of range.

    The `log_probs` become `weight` times the loss's slopes along them.
    """
    count, mean, deviation = len(advantages), 0.0, 1.0
    if standardizes and count > 1:
        squares = 0.0
        for advantage in advantages:
            mean += advantage / count
        for advantage in advantages:
            squares += (advantage - mean) * (advantage - mean)
        deviation = math.sqrt(squares / (count - 1)) + 1e-8
    loss = kl = clipped = 0.0
    for i in range(count):
        log_ratio, advantage = log_probs[i] - drawn_at[i], (advantages[i] - mean) / deviation
        ratio = math.exp(min(log_ratio, np.float32(20)))
        gain, limit = ratio * advantage, min(max(ratio, 1 - clip_range), 1 + clip_range) * advantage
        log_probs[i] = 0 if gain > limit or log_ratio > 20 else -weight * gain
        loss -= min(gain, limit)
        kl += ratio - 1 - log_ratio
        clipped += abs(ratio - 1) > clip_range
    return loss, kl, clipped


@inner
def squared_error(outputs: Floats, unit: float, targets: Floats, weight: float) -> float:
    """Half the squared errors of `unit * outputs`, summed. Those become `weight` times slopes."""
    loss = 0.0
    for i in range(len(targets)):
        error = unit * outputs[i, 0] - targets[i]
        loss += error * error / 2
        outputs[i, 0] = weight * unit * error
    return loss


@compiled
def huber(errors: Floats, limit: float, weights: Floats, weight: float) -> float:
    """The losses' sum, each times any of `weights`. `errors` become `weight` times its slopes."""
    loss = 0.0
    for i in range(len(errors)):
        slope, own = min(max(errors[i], -limit), limit), weights[i] if len(weights) else 1.0
        loss += own * slope * (errors[i] - slope / 2)
        errors[i] = weight * own * slope
    return loss
