"""A managed scene whose alerts have snapshots, and whose looks take time on the hub's clock."""

import numpy as np

from plumewatch.vision.pictures import encode_jpeg
from plumewatch.worker.messages import Snapshot
from tests.unit.hub.managed import ManagedScene

_JPEG = encode_jpeg(np.full((100, 100, 3), 250, np.uint8))


class AttendedScene(ManagedScene):
    _looked_at_s = 0.0

    def look(self, time_s, *detections):
        self.site.clock.advance(max(0.0, time_s - self._looked_at_s))
        self._looked_at_s = time_s
        return super().look(time_s, *detections)

    def snapshot(self, finding, detections):
        return Snapshot(_JPEG, _JPEG, detections) if finding.change == "opened" else None
