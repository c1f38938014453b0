"""A site under many faults at once, with the service's promises checked against our own record."""
