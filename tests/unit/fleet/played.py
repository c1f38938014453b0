"""A back end whose workers are played by the test, under the real fleet."""

from concurrent.futures import Future

from plumewatch.fleet.backend import Backend, Ended, SlotJoined, Started, WorkerSlot, refused
from plumewatch.fleet.fleet import Fleet
from plumewatch.fleet.local import LocalBackend
from plumewatch.vision.devices import Device
from plumewatch.worker.messages import Engine, Statistics


def done(result):
    future = Future()
    future.set_result(result)
    return future


class PlayedBackend(Backend):
    """`assignments` has each camera's latest assignment, and `calls` the other calls about one.

    A slot in `failures` "ends" or "hangs" until it is killed, or "cannot start" or "starts slowly".
    """

    most_cameras, wording, model_name = 1000, LocalBackend.wording, "played"

    def __init__(self, *slots):
        self._slots, self.is_cluster = slots, slots[0].node is not None
        self.assignments, self.calls, self.launches = {}, [], []
        self.failures, self.statistics, self.culprit = {}, Statistics(), None
        self._cameras = {}
        """The cameras of each slot that has a worker."""

    def watchers(self, camera_id):
        return {slot_id for slot_id, cameras in self._cameras.items() if camera_id in cameras}

    def start(self, on_message):
        self.emit = on_message
        for slot in self._slots:
            self.emit(SlotJoined(slot))

    def stop(self):
        self._cameras.clear()

    def device_of(self, slot):
        return Device.CPU

    def launch(self, slot):
        assert slot.id not in self._cameras
        self.launches.append(slot.id)
        self._cameras[slot.id] = set()
        if failure := self.failures.get(slot.id):
            return refused("no device") if failure == "cannot start" else Future()
        return done(Started(Engine(Device.CPU, "played")))

    def kill(self, slot):
        del self._cameras[slot.id]
        if self.failures.get(slot.id) in ("ends", "hangs"):
            del self.failures[slot.id]
        return done(Ended(culprit=self.culprit))

    def send(self, slot, method, *arguments):
        if failure := self.failures.get(slot.id):
            return Future() if failure == "hangs" else refused("it has ended")
        match method, *arguments:
            case ["statistics"]:
                return done(self.statistics)
            case "set_camera", assignment:
                self._cameras.get(slot.id, set()).add(assignment.camera_id)
                self.assignments[assignment.camera_id] = assignment
            case "remove_camera", camera_id:
                self._cameras.get(slot.id, set()).discard(camera_id)
                if not self.watchers(camera_id):
                    self.assignments.pop(camera_id, None)
            case _, camera_id, *rest:
                self.calls.append((camera_id, method, *rest))
        return Future()


def played_fleet(events, clock, *slots):
    """A fleet and its played back end, by default one machine with one worker."""
    backend = PlayedBackend(*slots or [WorkerSlot("0", 1)])
    return Fleet(backend, events, clock), backend
