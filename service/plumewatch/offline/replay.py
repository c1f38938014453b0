"""A recording through the same pipeline as a live camera, as fast as it will go."""

from collections.abc import Iterator
from pathlib import Path

from plumewatch.cameras.faults import StreamError
from plumewatch.cameras.recordings import find_defect
from plumewatch.cameras.sampler import Sampler
from plumewatch.cameras.streams import Packet, Stream, open_file
from plumewatch.judgement.policy import Policy
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.tamper import TamperKind
from plumewatch.vision.changes import ChangeDetector
from plumewatch.vision.detector import Detector
from plumewatch.vision.verifier import Verifier
from plumewatch.worker.direct_verifier import DirectVerifier
from plumewatch.worker.looks import pace_of
from plumewatch.worker.pipeline import Moment, Networks, Pipeline


class Replay:
    """What the service would have made of a recording. Iterating plays it."""

    def __init__(
        self,
        path: Path,
        detector: Detector,
        rules: Rules,
        policy: Policy,
        patrol_s: float | None = None,
        verifier: Verifier | None = None,
        changes: ChangeDetector | None = None,
    ) -> None:
        networks = Networks(detector, DirectVerifier(verifier).judge if verifier else None, changes)
        self._path, self._pipeline = path, Pipeline(networks, rules, policy)
        self._pace = pace_of(policy.preset, patrol_s, nvdec=detector.runtime.on_gpu)
        self.duration_s = 0.0
        self.defect: StreamError | None = None
        """Why part of the recording was not seen."""
        self.picture_faults: dict[TamperKind, float] = {}
        """When the picture check first found each fault."""

    def __iter__(self) -> Iterator[Moment]:
        with open_file(self._path, trusted=True) as stream:
            sampler = Sampler(stream.codec, self._pace)
            for moment in self._pipeline.play(sampler, self._measured(stream)):
                if moment.picture_fault:
                    self.picture_faults.setdefault(moment.picture_fault, moment.decided_s)
                yield moment
        self.defect = find_defect(stream, sampler.decoder, self.duration_s)

    def _measured(self, stream: Stream) -> Iterator[Packet]:
        """The stream's packets, noting how long it has lasted."""
        self.duration_s = stream.frame_s
        for packet in stream.packets():
            self.duration_s = packet.time_s + stream.frame_s
            yield packet
