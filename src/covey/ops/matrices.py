"""Matrix functions."""

import torch
from torch import Tensor

# From Jordan et al. 2024. They give up exact convergence for a steep slope at zero.
TERMS = _LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.7750, 2.0315
ROUNDS = 5


def orthogonalize(matrix: Tensor, rounds: int = ROUNDS) -> Tensor:
    """Keep the singular vectors, and bring the singular values near 1, by Newton-Schulz.

    Each round is X <- p(X X^T) X for a quadratic p. Here the rounds act on the small Gram matrix
    X X^T alone, so X takes part in only two products however many rounds there are.
    """
    if len(matrix) > matrix.shape[1]:
        return orthogonalize(matrix.T, rounds).T
    matrix = matrix / matrix.norm().clamp_min(1e-20)
    gram = matrix @ matrix.T
    product = None
    for remaining in reversed(range(rounds)):
        factor = torch.addmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC)
        factor.diagonal().add_(_LINEAR)
        product = factor if product is None else factor @ product
        if remaining:
            gram = factor @ gram @ factor
    return matrix if product is None else product @ matrix
