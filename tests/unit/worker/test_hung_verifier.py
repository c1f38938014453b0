"""A whole worker whose verifier hangs."""

import threading
from dataclasses import replace

from plumewatch.assets import SHIPPED_MODEL
from plumewatch.cameras.address import Address
from plumewatch.cameras.source import Source
from plumewatch.fleet.supervisor import failure_in
from plumewatch.vision.detector import ModelFile
from plumewatch.vision.devices import Device
from plumewatch.vision.verifier import Verifier
from plumewatch.worker import worker as worker_module
from plumewatch.worker.messages import AlertReport, Assignment, WorkerConfig
from plumewatch.worker.verifier_files import VerifierFiles
from plumewatch.worker.verifier_queue import Limits
from tests.support.network import eventually
from tests.support.verifiers import REJECTS, write_verifier


def test_a_fire_alerts_unverified_and_the_worker_is_not_taken_for_stuck(
    tmp_path, media, monkeypatch
):
    release, reports = threading.Event(), []
    monkeypatch.setattr(Verifier, "judge", lambda *_: release.wait() and [])
    monkeypatch.setattr(Limits, "for_cores", lambda _: replace(Limits(), lasting_s=0.5))
    monkeypatch.setattr(worker_module.cv2, "setNumThreads", lambda _: None)
    files = VerifierFiles.read(write_verifier(tmp_path, REJECTS))
    config = WorkerConfig(ModelFile.read(SHIPPED_MODEL), Device.CPU, media, cores=1, verifier=files)
    worker = worker_module.Worker(config, reports.append, lambda _, work: work())
    threading.Thread(target=worker.run, daemon=True).start()
    try:
        worker.set_camera(Assignment("a", 1, {"main": Source(Address("file://burning.mp4"))}))
        opening = eventually(lambda: next((r for r in reports if isinstance(r, AlertReport)), None))
        statistics = worker.statistics()
        assert opening.finding.verified is False
        assert (statistics.verifier_calls["late"], failure_in(statistics)) == (1, None)
        assert "no answer in 1 s" in eventually(lambda: worker.statistics().verifier_problem)
    finally:
        worker.remove_camera("a")
        worker._verifier_queue.stop()
        release.set()
