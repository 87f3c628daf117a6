"""Drawing slots in proportion to their weights (Schaul et al. 2016).

A tree is a float64 array. Node 1 is the root, node n has children 2n and 2n + 1, and the second
half holds the leaves.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from covey.kernels import compiled

Tree: TypeAlias = NDArray[np.float64]
Slots: TypeAlias = NDArray[np.int64]


def empty_tree(slots: int) -> Tree:
    return np.zeros(2 << (slots - 1).bit_length())


def leaves(tree: Tree) -> NDArray[np.float64]:
    return tree[len(tree) // 2 :]


@compiled
def set_weight(tree: Tree, slot: int, weight: float) -> None:
    node = len(tree) // 2 + slot
    if tree[node] == weight:
        return
    tree[node] = weight
    while node > 1:  # summed anew, since adding the change would let rounding errors pile up
        node //= 2
        tree[node] = tree[2 * node] + tree[2 * node + 1]


@compiled
def set_weights(tree: Tree, slots: Slots, weights: NDArray[np.float64]) -> None:
    for i in range(len(slots)):
        set_weight(tree, slots[i], weights[i])


@compiled
def find(tree: Tree, shares: NDArray[np.float64]) -> Slots:
    """For each share of the total weight, the slot in which the running sum passes it."""
    left_over, nodes = shares * tree[1], np.ones(len(shares), np.int64)
    first_leaf = len(tree) // 2
    while nodes[0] < first_leaf:  # a level at a time, so that the cache misses overlap
        for i in range(len(nodes)):
            left = 2 * nodes[i]
            # Rounding must not lead into a part with no weight.
            go_right = (left_over[i] >= tree[left]) & (tree[left + 1] > 0)
            left_over[i] -= go_right * tree[left]
            nodes[i] = left + go_right
    return nodes - first_leaf
