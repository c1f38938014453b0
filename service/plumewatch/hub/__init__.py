"""Supervises the worker, places cameras, and turns reports into stored alerts and events."""
