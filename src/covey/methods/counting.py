"""Methods that explore by pseudo-counts (Bellemare et al. 2016). Any method takes the bonus, which
is in `exploration/pseudo_counts.py`. These are the paper's own pairings.
"""

from typing import ClassVar

from covey.methods.a3c import A3C, A3CLSTM
from covey.methods.dqn import DQN


class CountingDQN(DQN):
    """dqn with a pseudo-count bonus and Monte Carlo targets (Bellemare et al. 2016)."""

    defaults_from = ("dqn",)
    fixed_settings: ClassVar = {"bonus": "cts"}


class CountingA3C(A3C):
    """a3c with a pseudo-count bonus: A3C+ (Bellemare et al. 2016)."""

    defaults_from = ("a3c",)
    fixed_settings: ClassVar = {"bonus": "cts"}


class CountingA3CLSTM(A3CLSTM):
    """a3c-lstm with a pseudo-count bonus."""

    defaults_from = ("a3c", "a3c-lstm")
    fixed_settings: ClassVar = {"bonus": "cts"}
