"""Training the verifier, which judges a crop of each candidate before it alerts."""
