"""One camera's judgement over stream time. It does no I/O and reads no clock."""
