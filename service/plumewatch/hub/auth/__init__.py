"""Tokens, roles and browser sessions."""
