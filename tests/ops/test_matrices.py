import pytest
import torch

from covey.ops.matrices import orthogonalize


@pytest.mark.parametrize("shape", [(16, 40), (40, 16), (1, 5)])
@pytest.mark.parametrize("size", [1e-6, 1e3])
def test_orthogonalize_is_five_newton_schulz_rounds_on_the_singular_values(shape, size):
    matrix = size * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, singular, right = torch.linalg.svd(matrix.double(), full_matrices=False)
    singular = singular / singular.norm()
    for _ in range(5):
        singular = 3.4445 * singular - 4.7750 * singular**3 + 2.0315 * singular**5
    assert ((singular > 0.65) & (singular < 1.25)).all()
    expected = (left * singular @ right).float()
    torch.testing.assert_close(orthogonalize(matrix), expected, atol=1e-4, rtol=0)


def test_a_gradient_of_rank_one_does_not_blow_up():
    generator = torch.Generator().manual_seed(0)
    matrix = torch.randn(256, 1, generator=generator) @ torch.randn(1, 960, generator=generator)
    assert torch.linalg.matrix_norm(orthogonalize(matrix), ord=2) < 1.25


def test_zero_stays_zero():
    assert not orthogonalize(torch.zeros(3, 4)).any()
