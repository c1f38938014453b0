"""A fleet whose one worker is played by the test."""

from concurrent.futures import Future

from plumewatch.fleet.backend import Workers
from plumewatch.fleet.events import WorkerReady
from plumewatch.vision.devices import Device
from plumewatch.worker.messages import Engine


class PlayedWorker(Workers):
    most_cameras, cores, engine = 1000, 1, Engine(Device.CPU, "played")

    def __init__(self, events):
        self._events, self.assignments, self.calls = events, {}, []

    def __len__(self):
        return 1

    def start(self, interrupted):
        self._events.put(WorkerReady(lambda _: True))

    def problem(self):
        return None

    def is_ready(self, camera_id):
        return True

    def set_camera(self, assignment, beside=None):
        self.assignments[assignment.camera_id] = assignment

    def remove_camera(self, camera_id):
        self.assignments.pop(camera_id, None)

    def strand(self):
        return ()

    def tell(self, camera_id, method, *arguments):
        self.calls.append((camera_id, method, *arguments))
        return Future()


def played_fleet(events, clock):
    """The fleet, and its worker's record of `assignments` and of other `calls`."""
    worker = PlayedWorker(events)
    return worker, worker
