"""Box losses, label assignment and the loss of each head."""
