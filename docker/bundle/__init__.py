"""`make bundle`: a folder that installs Plumewatch on a machine with no network."""


class BundleError(Exception):
    """A cause for which no bundle can be made, fit to show."""
