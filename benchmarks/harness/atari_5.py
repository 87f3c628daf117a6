"""Atari-5 (Aitchison et al. 2023): five games that estimate the median score over all 57."""

import math
from collections.abc import Mapping
from typing import NamedTuple


class Game(NamedTuple):
    weight: float
    random: float
    human: float

    def percent_of_human(self, score: float) -> float:
        return 100 * (score - self.random) / (self.human - self.random)


ATARI_5 = {
    "BattleZone": Game(0.3820, 2360, 37187.5),
    "NameThisGame": Game(0.3108, 2292, 8049),
    "Phoenix": Game(0.1241, 761, 7243),
    "Qbert": Game(0.0805, 164, 13455),
    "DoubleDunk": Game(0.0679, -18.6, -16.4),
}
PUBLISHED = {"Rainbow": 7, "PPO": 23, "BTR": 25, "DreamerV3": 33, "MR.Q": 55, "BBF": 146}
PUBLISHED |= {"A3C at 50M steps": 92}
"""Worked out from published scores, at 1M steps unless named."""


def estimated_median(scores: Mapping[str, float]) -> float:
    """As a percentage of a human's score."""
    logs = (
        game.weight * math.log10(1 + max(0, game.percent_of_human(scores[name])))
        for name, game in ATARI_5.items()
    )
    return 10 ** sum(logs) - 1
