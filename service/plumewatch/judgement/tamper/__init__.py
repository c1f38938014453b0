"""Tamper checks: whether a camera's video still shows its scene. They never stop detection."""

from plumewatch.judgement.tamper.check import TamperCheck
from plumewatch.judgement.tamper.kinds import MESSAGES, TamperKind
from plumewatch.judgement.tamper.memory import Memory

__all__ = ["MESSAGES", "Memory", "TamperCheck", "TamperKind"]
