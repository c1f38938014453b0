"""Delivery of events to people and machines: webhooks, relays, MQTT and Apprise.

Each channel has a `Dispatcher`. It takes events from a `LogReader`, keeps those that pass the
channel's `Filters` in `PendingEvents`, and gives them to the `Sender` of the channel's kind.
`settings.py` lists the kinds.
"""
