"""Whether a camera that sends video still shows its scene. It never stops the detection."""

from plumewatch.watch.picture.check import PictureCheck
from plumewatch.watch.picture.memory import Memory
from plumewatch.watch.picture.troubles import MESSAGES, Trouble

__all__ = ["MESSAGES", "Memory", "PictureCheck", "Trouble"]
