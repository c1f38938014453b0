"""Print Plumewatch's alerts and faults, and miss none across a lost connection.

Set TOKEN, and EVENTS_URL if the service is not at its default address.
"""

import json
import os
import sys
import time

from websockets.exceptions import ConnectionClosed, InvalidHandshake
from websockets.sync.client import connect

url = os.environ.get("EVENTS_URL", "ws://127.0.0.1:8000/api/v1/events")
headers = {"Authorization": f"Bearer {os.environ['TOKEN']}"}
since = ""
# These should call people. A muted alert and a drill without sirens have other types.
ALARMS = ("alert.opened", "alert.escalated", "alert.reminder")

while True:
    try:
        with connect(url + since, additional_headers=headers, proxy=None) as socket:
            while True:
                # `stats` comes every second, so silence means that the service is gone.
                event = json.loads(socket.recv(timeout=10))
                if event["type"] == "stats":
                    since = f"?since={event['data']['last_seq']}"
                else:
                    mark = "ALARM " if event["type"] in ALARMS else ""
                    data = json.dumps(event["data"])
                    print(event["time"], mark + event["type"], data, flush=True)
                if since and "seq" in event:
                    since = f"?since={event['seq']}"
    except (OSError, ConnectionClosed, InvalidHandshake) as error:
        print(f"Not connected: {error}", file=sys.stderr)
        time.sleep(2)
