"""Training the change detector, which finds smoke against the camera's earlier view."""
