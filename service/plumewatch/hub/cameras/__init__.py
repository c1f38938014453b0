"""Registered cameras: their settings, muting, import and drills."""
