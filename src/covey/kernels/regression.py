"""Many steps of a dense network on its squared error, as one call that a thread can take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.kernels import compiled
from covey.kernels.dense import LINEAR, PANEL, backward, forward, to_panels
from covey.kernels.losses import Indices, squared_error
from covey.kernels.products import Floats
from covey.kernels.updates import step


@compiled
def regress(
    network: tuple[Indices, int, Floats],
    optimizer: tuple[Any, ...],
    lr: float,
    data: tuple[Floats, Floats, float],
    batches: tuple[Indices, Indices, NDArray[np.float64]],
    results: NDArray[np.float64],
) -> None:
    """`results` gets each batch's summed loss and its gradient's norm.

    `network` has a row for each layer (where its weight and bias begin, its units and its inputs),
    the activation, and spare rows: three for each layer, and one more. `data` has the inputs, the
    targets and the unit of the output. `batches` has the samples in order, where each batch ends,
    and the weight of each one's samples.
    """
    (layers, activation, spare), (inputs, targets, unit), (order, ends, weights) = (
        network,
        data,
        batches,
    )
    flat, gradient, depth, first = optimizer[0][0], optimizer[0][1], len(layers), 0
    for batch in range(len(ends)):
        count = ends[batch] - first
        samples = count + -count % PANEL
        rows, aims = np.empty((count, inputs.shape[1]), np.float32), np.empty(count, np.float32)
        for i in range(count):
            aims[i] = targets[order[first + i]]
            for x in range(inputs.shape[1]):
                rows[i, x] = inputs[order[first + i], x]
        first = ends[batch]

        # Layer n has its inputs in row 3n, its slopes in the next, and its outputs' gradient after.
        to_panels(rows, spare[0][: samples * inputs.shape[1]])
        for n in range(depth):
            at, bias_at, units, features = layers[n, 0], layers[n, 1], layers[n, 2], layers[n, 3]
            kind, size = activation if n < depth - 1 else LINEAR, samples * units
            weight, bias = flat[at : at + units * features], flat[bias_at : bias_at + units]
            forward(weight, bias, kind, spare[3 * n], spare[3 * n + 3][:size], spare[3 * n + 1])
        outputs, of_outputs = spare[3 * depth], spare[3 * depth - 1]
        results[batch, 0] = squared_error(outputs, unit, aims, weights[batch])
        for i in range(samples):
            of_outputs[i] = outputs[i] if i < count else 0
        for n in range(depth - 1, -1, -1):
            at, bias_at, units, features = layers[n, 0], layers[n, 1], layers[n, 2], layers[n, 3]
            size, span = samples * units, slice(at, at + units * features)
            slopes, of_inputs = (
                spare[3 * n + 1][: size * (n < depth - 1)],
                spare[3 * n - 1][: samples * features * (n > 0)],
            )
            of_bias = gradient[bias_at : bias_at + units]
            backward(
                flat[span],
                units,
                spare[3 * n],
                slopes,
                spare[3 * n + 2][:size],
                of_inputs,
                gradient[span],
                of_bias,
            )
        results[batch, 1] = step(optimizer, lr)
