"""What a thing looked like to the verifier, by which a camera learns its site's look-alikes."""

from dataclasses import dataclass, field

import numpy as np

from plumewatch.vision.boxes import Box, Floats


@dataclass(frozen=True)
class Appearance:
    """One flame or plume of an alert, or what was taken for one, as the verifier saw it."""

    label: str
    box: Box
    liveliness: float
    logit: float
    """The verifier's logit that it is smoke or flame."""
    features: tuple[float, ...] = field(repr=False)
    """The verifier's embedding of its crop, a unit vector."""

    def likeness(self, features: Floats) -> float:
        """The cosine similarity to another crop: 1 for the same, about 0 for an unrelated one."""
        return float(np.dot(self.features, features)) if len(features) == len(self.features) else 0


@dataclass(frozen=True)
class HeldBack:
    """A candidate that would have alerted, had the verifier agreed or the camera not learnt it."""

    label: str
    score: float
    """The detector's score."""
    box: Box
    probability: float
    """The probability of smoke or flame, by the verifier and the detectors together."""
    learnt: bool = False
    """Whether it was held back as one of the camera's learnt look-alikes."""
