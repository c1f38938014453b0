"""Cameras, a batcher and watches on one device, in a process of its own."""
