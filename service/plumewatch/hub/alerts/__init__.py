"""Alerts: their life, their evidence, and what cameras learn from verdicts."""
