"""Logging, the same in the hub and in its workers."""

import logging


def configure_logging() -> None:
    """Send Plumewatch's notices, and other libraries' warnings, to standard error."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    for package in ("plumewatch", "plumewatch_models", "plumewatch_export"):
        logging.getLogger(package).setLevel(logging.INFO)
