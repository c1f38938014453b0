"""The service's own health, statistics, metrics and heartbeat."""
