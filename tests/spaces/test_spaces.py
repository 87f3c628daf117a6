import json

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from hypothesis import given
from hypothesis import strategies as st

from covey import InputError
from covey.spaces import ActionDecoder, Field, ObservationReader
from covey.spaces.serialization import describe_space, rebuild_spaces

ACTION_BOXES = [
    Box(np.array([0, -1], np.float32), np.array([5, 1], np.float32)),
    Box(-0.1, 0.3, (2,), np.float64),
    Box(-0.1, 0.3, (2, 1), np.float16),
    Box(-3, 7, (2,), np.int32),
    Box(0, np.inf, (2,)),
    Box(np.finfo(np.float32).min, np.finfo(np.float32).max, (2,)),
]


@pytest.mark.parametrize("space", ACTION_BOXES, ids=str)
@given(st.lists(st.floats(-100, 100, width=32), min_size=2, max_size=2))
def test_every_decoded_action_is_in_its_space(space, drawn):
    assert ActionDecoder(space)(np.array([drawn], np.float32))[0] in space


def test_minus_one_to_one_spans_finite_bounds_and_infinite_ones_scale_nothing():
    drawn = np.array([[-1, 1], [0.6, -0.5]], np.float32)
    np.testing.assert_allclose(ActionDecoder(ACTION_BOXES[0])(drawn), [[0, 1], [4, -0.5]])
    np.testing.assert_array_equal(ActionDecoder(ACTION_BOXES[-1])(drawn), drawn)


def test_discrete_actions_count_from_their_start():
    assert ActionDecoder(Discrete(3, start=-1))(np.array([0, 2])) == [-1, 1]


@pytest.mark.parametrize(
    "space",
    [
        *ACTION_BOXES,
        Box(0, 255, (210, 160, 3), np.uint8),
        Discrete(3, start=-1),
        MultiDiscrete([[2, 3], [4, 5]], start=[[0, 1], [2, 3]]),
        MultiBinary([2, 2]),
        Dict(z=Discrete(2), a=Tuple([MultiBinary(3), Dict(b=Box(-np.inf, 1, (2,)))])),
    ],
    ids=str,
)
def test_spaces_survive_strict_json_with_their_order(space):
    text = json.dumps(describe_space(space), allow_nan=False)
    assert len(text) < 500
    rebuilt, _ = rebuild_spaces(json.loads(text), describe_space(Discrete(2)))
    assert (rebuilt, str(rebuilt)) == (space, str(space))


@pytest.mark.parametrize(
    ("shape", "dtype", "image_shape"),
    [
        ((40, 60, 3), np.uint8, (40, 60, 3)),
        ((3, 40, 60), np.float32, (40, 60, 3)),
        ((40, 60), np.uint8, (40, 60, 1)),
        ((16, 20, 32), np.uint8, (16, 20, 32)),
        ((40, 60), np.float32, None),
        ((7, 7, 3), np.uint8, None),
        ((128,), np.uint8, None),
    ],
)
def test_images_are_told_from_features(shape, dtype, image_shape):
    assert Field((), Box(0, 1, shape, dtype)).image_shape == image_shape


def test_nested_fields_are_named_by_path_and_text_is_left_out():
    reader = ObservationReader(Dict(a=Tuple([Discrete(9), Text(5)]), b=Box(0, 1, (2,))))
    batch = reader.allocate(1)
    reader.write({"a": (7, "words"), "b": [0.5, 1]}, batch, 0)
    assert {name: rows.tolist() for name, rows in batch.items()} == {
        "obs.a.0": [7],
        "obs.b": [[0.5, 1]],
    }
    assert [field.name for field in reader.left_out] == ["obs.a.1"]


@pytest.mark.parametrize("observation", [1.0, [1.0, 2.0, 3.0], (np.zeros(2), {}), None])
def test_an_observation_of_the_wrong_shape_is_refused_not_broadcast(observation):
    reader = ObservationReader(Box(0, 1, (2,)))
    with pytest.raises(InputError, match=r"obs does not fit .* shape \(2,\)"):
        reader.write(observation, reader.allocate(1), 0)


@pytest.mark.parametrize(
    "space",
    [
        MultiDiscrete([[2, 3], [4, 1]], dtype=np.int8, start=[[-1, 0], [5, 9]]),
        MultiBinary((2, 3)),
        Box(0, 5, (), np.float64),
        Box(-3, 3, (2, 2), np.int16),
        Box(np.float32([10, -np.inf, -np.inf]), np.float32([np.inf, -10, np.inf])),
        Tuple([Box(0, 1, (2,)), Dict(b=Discrete(3, start=-1), a=Tuple([MultiBinary(1)]))]),
    ],
    ids=str,
)
def test_any_draw_decodes_to_a_member_and_different_draws_to_different_ones(space):
    decode, rng = ActionDecoder(space), np.random.default_rng(0)
    choices = rng.integers(decode.choices, size=(50, len(decode.choices)))
    rows = np.hstack([choices, rng.normal(size=(50, decode.numbers))]).astype(np.float32)
    actions = decode(rows)
    assert all(action in space for action in actions)
    assert len(set(map(repr, actions))) > 10


def test_a_nested_action_takes_its_choices_first_and_then_its_numbers():
    space = Dict([("speed", Box(0, 10, (1,))), ("gear", Discrete(3, start=1))])
    assert ActionDecoder(space)(np.float32([[2, 0.5]])) == [{"speed": [7.5], "gear": 3}]


def test_a_range_with_one_bound_is_explored_inside_it():
    space = Box(np.float32([10, -np.inf, 0]), np.float32([np.inf, -10, np.inf]))
    assert ActionDecoder(space)(np.zeros((1, 3)))[0].tolist() == [11, -11, 1]
