"""Networks, losses, data, training and evaluation, in PyTorch."""

import os

# Read when torch loads. By default its threads spin while they wait for each other, which makes
# training many times slower as soon as anything else wants a core.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")
