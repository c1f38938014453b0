"""Camera addresses, streams, the packet buffer, decoding and reconnects."""
