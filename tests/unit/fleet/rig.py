"""A fleet on a played back end and a simulated clock, with the hub's part done by the test."""

import threading

from plumewatch.cameras.address import Address
from plumewatch.cameras.source import Source
from plumewatch.clock import SimulatedClock
from plumewatch.fleet.backend import ClusterState, WorkerSlot
from plumewatch.fleet.events import EventQueue, WorkerChange, WorkerLost
from plumewatch.fleet.leases import Leases
from plumewatch.worker.messages import Assignment, StreamRole
from tests.unit.fleet.played import played_fleet

STEP_S = 0.125


def machine(workers=1):
    return Rig(*(WorkerSlot(str(number), 1) for number in range(workers)))


def node(name, most_cameras=100):
    return WorkerSlot(name, 1, node=name, most_cameras=most_cameras)


def describe(camera_id, node_label=None):
    streams = {StreamRole.MAIN: Source(Address("rtsp://127.0.0.1/a"))}
    return lambda lease: Assignment(camera_id, lease, streams, node_label=node_label)


class Rig:
    def __init__(self, *slots):
        self.clock, self.queue, self.events = SimulatedClock(), EventQueue(), []
        self.fleet, self.backend = played_fleet(self.queue, self.clock, *slots)
        self.placement, self.leases = self.fleet.placement, Leases(self.fleet.placement)
        self.fleet.start(threading.Event())
        if self.backend.is_cluster:
            self.backend.emit(ClusterState(None))
        self.record()

    def add(self, *camera_ids, node_label=None):
        for camera_id in camera_ids:
            self.leases.assign(describe(camera_id, node_label))

    def record(self):
        """Take the events and place the cameras that wait, as the hub's writer does."""
        for event, _ in self.queue.take():
            self.events.append(event)
            if isinstance(event, WorkerChange):
                self.fleet.confirm_change()
        self.add(*self.fleet.place_waiting())

    def advance(self, duration_s, *, record=True):
        for _ in range(round(duration_s / STEP_S)):
            self.clock.advance(STEP_S)
            self.fleet.step()
            if record:
                self.record()

    def losses(self):
        return [event for event in self.events if isinstance(event, WorkerLost)]

    def lose(self, slot_id, *, for_good=True):
        """End a worker, and return once the fleet has found that out."""
        before = len(self.losses())
        self.backend.failures[slot_id] = "cannot start" if for_good else "ends"
        while len(self.losses()) == before:
            self.advance(STEP_S)
