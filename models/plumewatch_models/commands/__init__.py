"""One module a command. Each must load without the `train` extra, and imports it late."""
