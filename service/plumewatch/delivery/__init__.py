"""Getting events to people and machines: webhooks, relays, MQTT and Apprise."""
