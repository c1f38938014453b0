"""The verifier with no queue or budget, as the commands on files call it."""

import logging
from collections.abc import Sequence

from plumewatch.vision.boxes import Picture
from plumewatch.vision.opinions import Opinion
from plumewatch.vision.verifier import Verifier

log = logging.getLogger(__name__)


class DirectVerifier:
    """A verifier that answers None where it fails, as a worker's does, and warns the first time."""

    def __init__(self, verifier: Verifier) -> None:
        self._verifier, self._has_failed = verifier, False

    def judge(self, crops: Sequence[Picture]) -> list[Opinion] | None:
        try:
            return self._verifier.judge(crops)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            if not self._has_failed:
                log.warning("The detector decides alone wherever the verifier fails: %s", error)
            self._has_failed = True
            return None
