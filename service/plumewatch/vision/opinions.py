"""What the verifier says, apart from how it is run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from plumewatch.vision.boxes import Floats, Picture

LABELS = ("smoke", "fire")
"""The labels that raise an alert, which are all that the verifier knows."""


@dataclass(frozen=True)
class Opinion:
    """What the verifier makes of one crop. A logit of 0 is an even chance."""

    logit: float
    """The logit that it shows smoke or flame."""
    flame_logit: float
    """The logit that it shows flame."""
    features: Floats = field(repr=False, compare=False)
    """The crop's embedding, a unit vector. The dot product of two is near 1 if they look alike."""


JudgeCrops = Callable[[Sequence[Picture]], list[Opinion] | None]
"""A function that gives the verifier's opinions, or None if it has none to give in time."""


def logit_of(score: float) -> float:
    """The logit of a score in 0..1, finite at both ends."""
    score = min(max(score, 1e-3), 1 - 1e-3)
    return math.log(score / (1 - score))


def probability_of(logit: float) -> float:
    """The probability in 0..1 that a logit stands for."""
    return (1 + math.tanh(logit / 2)) / 2
