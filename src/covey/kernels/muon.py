"""`ops.matrices.orthogonalize` as one compiled call. A test holds the two equal."""

import numpy as np

from covey.kernels import compiled
from covey.kernels.lanes import WIDTH
from covey.kernels.products import Floats, aligned_zeros, product


@compiled
def orthogonalize_in_place(
    matrix: Floats, norm: float, terms: tuple[float, ...], rounds: int
) -> None:
    (rows, columns), scale = matrix.shape, np.float32(1 / max(norm, 1e-20))
    # Rows and columns of zeros stay zeros, so padding to whole lanes changes nothing.
    height, width = rows + -rows % WIDTH, columns + -columns % WIDTH
    padded = aligned_zeros(height * width).reshape(height, width)
    turned = aligned_zeros(height * width).reshape(width, height)
    for row in range(rows):
        for column in range(columns):
            padded[row, column] = turned[column, row] = matrix[row, column] * scale

    is_wide = rows <= columns
    gram = total = product(padded, turned) if is_wide else product(turned, padded)
    linear, cubic, quintic = np.float32(terms[0]), np.float32(terms[1]), np.float32(terms[2])
    for done in range(rounds):
        factor = product(gram, gram)
        for row in range(len(gram)):
            for column in range(len(gram)):
                factor[row, column] = quintic * factor[row, column] + cubic * gram[row, column]
            factor[row, row] += linear
        total = product(factor, total) if done else factor
        if done < rounds - 1:
            gram = product(product(factor, gram), factor)

    result = product(total, padded) if is_wide else product(padded, total)
    for row in range(rows):
        for column in range(columns):
            matrix[row, column] = result[row, column]
