"""Whether a camera that sends video still shows its scene. It never stops the detection."""

from plumewatch.judgement.tamper.check import TamperCheck
from plumewatch.judgement.tamper.kinds import MESSAGES, TamperKind
from plumewatch.judgement.tamper.memory import Memory

__all__ = ["MESSAGES", "Memory", "TamperCheck", "TamperKind"]
