"""Labelled pictures: reading, augmenting and batching them."""
