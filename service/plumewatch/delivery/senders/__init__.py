"""One module for each kind of channel, with its settings and its sender."""
