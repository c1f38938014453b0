"""The faults of cameras and of the service."""
