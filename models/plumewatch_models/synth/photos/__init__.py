"""Synthetic smoke and flames over real backgrounds (paper 1, section 4.1)."""
