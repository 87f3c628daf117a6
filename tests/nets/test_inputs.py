import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, MultiDiscrete
from torch.testing import assert_close

from covey.nets import NetworkSettings
from covey.nets.inputs import build_input
from covey.nets.moments import RunningMoments
from covey.spaces import Field


def alone(tensor):
    return [tensor]


def make_input(space, **settings):
    return build_input(Field((), space), NetworkSettings(**settings), has_own_encoder=False)


def test_running_moments_are_those_of_all_the_data():
    data = (
        torch.randn(100, 3, generator=torch.Generator().manual_seed(0)) + torch.arange(100)[:, None]
    )
    moments = RunningMoments((3,))
    for batch in data.split(30):
        moments.update(batch.numpy(), len(batch), alone)
    assert_close(moments.mean.float(), data.mean(0))
    assert_close(moments.variance.float(), data.var(0, correction=0))


def test_running_moments_forget():
    moments = RunningMoments((), memory=100)
    for value in [0.0] * 100 + [1.0] * 10:
        moments.update(np.full(10, value), 10, alone)
    assert moments.mean.item() == pytest.approx(1 - 0.9**10)


def test_large_readings_are_standardised_and_outliers_clipped():
    scaler = make_input(Box(-np.inf, np.inf, (1,)))
    scaler.observe(torch.tensor([99_998.0, 100_002.0]).view(2, 1, 1), alone)
    scaled = scaler(torch.tensor([[100_002.0], [0.0]]))
    assert scaled.flatten().tolist() == pytest.approx(
        [1, -10], 1e-4
    )  # 0.01 of noise, from rounding


def test_each_pixel_has_its_own_statistics_and_a_noise_floor():
    scaler = make_input(Box(0, 255, (16, 16, 1), np.uint8))
    frames = torch.zeros(2, 1, 16, 16, 1, dtype=torch.uint8)
    frames[1, 0, 0, 0] = 255
    scaler.observe(frames, alone)
    frames[1, 0, 0, 1] = 10
    top_row = scaler(frames[1])[0, 0, 0, :3].tolist()
    assert top_row == pytest.approx([0.5 / (0.25 + 0.02**2) ** 0.5, 10 / 255 / 0.02, 0])


@pytest.mark.parametrize("pixel_range", [(0, 1), (-0.5, 0.5)])
def test_a_fixed_range_maps_black_and_white_to_its_ends(pixel_range):
    space = Box(0, 255, (16, 16, 1), np.uint8)
    scaler = make_input(space, normalize_observations=False, pixel_range=pixel_range)
    frames = torch.tensor([0, 255], dtype=torch.uint8).view(2, 1, 1, 1).expand(2, 16, 16, 1)
    scaler.observe(frames.unsqueeze(1), alone)
    assert scaler(frames)[:, 0, 0, 0].tolist() == pytest.approx(pixel_range)


def test_the_cells_of_a_grid_stay_as_they_are():
    scaler = make_input(Box(-1, 1, (2, 6, 7), np.int8), convolve_grids=True)
    boards = torch.randint(-1, 2, (3, 2, 6, 7)).float()
    scaler.observe(boards.unsqueeze(1), alone)
    assert_close(scaler(boards), boards)


def test_channels_first_and_last_give_the_same_image():
    image = torch.rand(1, 3, 40, 60)
    first = make_input(Box(0, 1, (3, 40, 60)))(image)
    last = make_input(Box(0, 1, (40, 60, 3)))(image.permute(0, 2, 3, 1))
    assert_close(first, image)
    assert_close(last, image)


def test_categories_become_one_hot_from_their_start():
    one_hot = make_input(MultiDiscrete([2, 3], start=[-1, 10]))
    assert one_hot(torch.tensor([[0, 10]])).tolist() == [[0, 1, 1, 0, 0]]
