"""A dense network's steps over many minibatches, as one call that a thread can take."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covey.kernels import compiled, inner, losses
from covey.kernels.dense import LINEAR, PANEL, backward, forward, from_panels, to_panels
from covey.kernels.losses import Flags, Indices
from covey.kernels.products import Floats
from covey.kernels.updates import step

Actions: TypeAlias = tuple[Indices, Flags, Indices, Floats]
"""The bounds of the choices, and every row's mask and choices; or else its continuous numbers."""
Objective: TypeAlias = tuple[Floats, Floats, Actions, tuple[float, float, bool]]
"""For a policy: the advantages, the log-probabilities as drawn, the actions, and the clip range,
the entropy's weight and whether to standardise. A critic has no log-probabilities: it has its
targets first, and in the last part the unit of its output and the weight of its loss."""

SUMS = 4


@inner
def _take(table: NDArray[Any], chosen: Indices) -> NDArray[Any]:
    rows = np.empty((len(chosen), table.shape[1]), table.dtype)
    for i in range(len(chosen)):
        for x in range(table.shape[1]):
            rows[i, x] = table[np.uint64(chosen[i]), x]
    return rows


@compiled
def differentiate(
    objective: Objective,
    chosen: Indices,
    weight: float,
    outputs: Floats,
    log_std: tuple[Floats, Floats],
    sums: NDArray[np.float64],
) -> None:
    """The `outputs` for the chosen rows become their gradient, and so does the second `log_std`.

    `sums` gets the loss's, and for a policy those of the KL, the clipped ratios and the entropy.
    """
    every_aim, every_drawn_at, (bounds, legal, choices, numbers), terms = objective
    (size, term_weight, standardizes), is_policy = terms, len(every_drawn_at) > 0
    table = np.empty((3, len(chosen)), np.float32)
    aims, drawn_at, log_probs = table[0], table[1], table[2]
    for i in range(len(chosen)):
        aims[i], drawn_at[i] = every_aim[chosen[i]], every_drawn_at[chosen[i]] if is_policy else 0
    if not is_policy:
        sums[0] = losses.squared_error(outputs, size, aims, term_weight * weight)
        return

    chances, taken = np.empty(outputs.shape, np.float32), choices
    if len(numbers):
        sums[3] = losses.gaussian_forward(outputs, log_std[0], _take(numbers, chosen), log_probs)
    else:
        taken = _take(choices, chosen)
        sums[3] = losses.softmax_forward(
            outputs, _take(legal, chosen), bounds, taken, log_probs, chances
        )
    sums[0], sums[1], sums[2] = losses.clipped_surrogate(
        log_probs, drawn_at, aims, standardizes, size, weight
    )
    if len(numbers):
        losses.gaussian_backward(outputs, log_std[0], log_probs, -term_weight * weight, log_std[1])
    else:
        losses.softmax_backward(outputs, chances, bounds, taken, log_probs, -term_weight * weight)


@compiled
def descend(
    network: tuple[Indices, int, int, Floats],
    optimizer: tuple[Any, ...],
    lr: float,
    inputs: Floats,
    objective: Objective,
    batches: tuple[Indices, Indices, NDArray[np.float64]],
    results: NDArray[np.float64],
) -> None:
    """A row of `results` gets a batch's sums from `differentiate`, and then its gradient's norm.

    `network` has a row for each layer (where its weight and bias begin, its units and its inputs),
    where any log deviations begin, the activation, and spare rows: three a layer, and one more.
    `batches` has the samples in order, where each batch ends, and the weight of each one's samples.
    """
    (layers, log_std_at, activation, spare), (order, ends, weights) = network, batches
    flat, gradient, depth = optimizer[0][0], optimizer[0][1], len(layers)
    for batch in range(len(ends)):
        chosen = order[ends[batch - 1] if batch else 0 : ends[batch]]
        samples = len(chosen) + -len(chosen) % PANEL

        # Layer n has its inputs in row 3n, its slopes in the next, and its outputs' gradient after.
        to_panels(_take(inputs, chosen), spare[0][: samples * inputs.shape[1]])
        for n in range(depth):
            at, bias_at, units, features = layers[n, 0], layers[n, 1], layers[n, 2], layers[n, 3]
            kind, size = activation if n < depth - 1 else LINEAR, samples * units
            weight, bias = flat[at : at + units * features], flat[bias_at : bias_at + units]
            forward(weight, bias, kind, spare[3 * n], spare[3 * n + 3][:size], spare[3 * n + 1])

        outputs = np.empty((len(chosen), layers[-1, 2]), np.float32)
        from_panels(spare[3 * depth], outputs)
        log_std = flat[log_std_at:][: layers[-1, 2]], gradient[log_std_at:]
        differentiate(objective, chosen, weights[batch], outputs, log_std, results[batch])
        to_panels(outputs, spare[3 * depth - 1][: samples * layers[-1, 2]])

        for n in range(depth - 1, -1, -1):
            at, bias_at, units, features = layers[n, 0], layers[n, 1], layers[n, 2], layers[n, 3]
            kind, span = activation if n < depth - 1 else LINEAR, slice(at, at + units * features)
            seen = spare[3 * n], spare[3 * n + 3], spare[3 * n + 1]
            of_inputs = spare[3 * n - 1][: samples * features * (n > 0)]
            wanted = of_inputs, gradient[span], gradient[bias_at : bias_at + units]
            backward(flat[span], units, kind, seen, spare[3 * n + 2][: samples * units], wanted)
        results[batch, SUMS] = step(optimizer, lr)
