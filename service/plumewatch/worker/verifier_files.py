"""The files of the verifier and the change detector, as they travel to a worker."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from plumewatch.assets import SHIPPED_CHANGE_MODEL
from plumewatch.errors import ModelError
from plumewatch.vision.detector import ModelFile


@dataclass(frozen=True)
class VerifierFiles:
    """Both files, or for each why it cannot be read. Alarms need neither, so that is no error."""

    verifier: ModelFile | ModelError = field(repr=False)
    changes: ModelFile | ModelError = field(repr=False)

    @classmethod
    def read(cls, verifier: Path | None) -> "VerifierFiles | None":
        """Both files, or None without a verifier, which the change detector's proposals need."""
        return cls(_read(verifier), _read(SHIPPED_CHANGE_MODEL)) if verifier else None

    def verifier_sha256(self) -> str | None:
        """The verifier's hash, since the features of one verifier mean nothing to another."""
        if isinstance(self.verifier, ModelError):
            return None
        return hashlib.sha256(self.verifier.content).hexdigest()


def _read(path: Path) -> ModelFile | ModelError:
    try:
        return ModelFile.read(path)
    except ModelError as error:
        return error
