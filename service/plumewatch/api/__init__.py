"""HTTP and the WebSocket. Handlers that touch the hub are plain functions, run off the loop."""
