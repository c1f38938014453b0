"""The logic that turns one camera's detections into alerts. It does no I/O and reads no clock."""
