"""The demo's footage, drawn from nothing but numbers. No detector is trained on it."""
