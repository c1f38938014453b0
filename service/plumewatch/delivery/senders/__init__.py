"""One sender for each kind of channel."""
