"""The files that each alert keeps, all named by its id."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter

from plumewatch.files import write_atomically
from plumewatch.judgement.appearances import Appearance
from plumewatch.judgement.policy import Policy
from plumewatch.vision.boxes import Detection

_DETECTIONS = TypeAdapter(list[Detection])
_APPEARANCES = TypeAdapter(dict[str, tuple[Appearance, ...]])
_PRIVATE = 0o600


class Evidence:
    """The files of one alert's opening, or of its latest escalation. Any file may be missing."""

    def __init__(self, folder: Path, alert_id: str, escalation: bool = False) -> None:
        stem = f"{alert_id}-escalation" if escalation else alert_id
        self.snapshot = folder / f"{stem}.jpg"
        self.clean = folder / f"{stem}-clean.jpg"
        self.clip = folder / f"{stem}.mp4"
        """What a browser plays: the camera's own H.264, or the conversion of `original`."""
        self.original = folder / f"{stem}-original.mp4"
        """The camera's own video, where browsers cannot play that."""
        self._boxes = folder / f"{stem}-boxes.json"
        self._policy = folder / f"{stem}-policy.json"
        self._appearances = folder / f"{stem}-appearances.json"
        self._scores = folder / f"{alert_id}-scores.txt"

    def keep_snapshot(
        self, clean: bytes, annotated: bytes, shown: Sequence[Detection], policy: Policy
    ) -> None:
        write_atomically(self.snapshot, annotated, _PRIVATE)
        # Gone first, so that a failure below never leaves one frame with another's boxes.
        self._boxes.unlink(missing_ok=True)
        self._appearances.unlink(missing_ok=True)
        write_atomically(self.clean, clean, _PRIVATE)
        write_atomically(self._policy, policy.model_dump_json().encode(), _PRIVATE)
        write_atomically(self._boxes, json.dumps([*map(asdict, shown)]).encode(), _PRIVATE)

    @property
    def is_labelled(self) -> bool:
        """Whether it has a clean snapshot, and the boxes and the policy that go with it."""
        return all(file.exists() for file in (self.clean, self._boxes, self._policy))

    def boxes(self) -> list[Detection]:
        """The detections that are drawn on the snapshot."""
        return _DETECTIONS.validate_json(self._boxes.read_bytes())

    def policy(self) -> Policy:
        """The camera's policy when the snapshot was taken. What it ignored has no box."""
        return Policy.model_validate_json(self._policy.read_bytes())

    def keep_appearances(self, appearances: Sequence[Appearance], verifier_sha256: str) -> None:
        """Store what the snapshot's flames and plumes looked like to this verifier."""
        content = _APPEARANCES.dump_json({verifier_sha256: tuple(appearances)})
        write_atomically(self._appearances, content, _PRIVATE)

    def appearances(self, verifier_sha256: str) -> tuple[Appearance, ...]:
        """The stored appearances, or none if another verifier saw them."""
        return _APPEARANCES.validate_json(self._appearances.read_bytes()).get(verifier_sha256, ())

    def keep_clip(self, mp4: bytes, playable: bool) -> None:
        write_atomically(self.clip if playable else self.original, mp4, _PRIVATE)
        (self.original if playable else self.clip).unlink(missing_ok=True)

    def add_scores(self, rows: Iterable[tuple[float, float, float]]) -> None:
        """Append one line for each look: its Unix time, its smoke score and its fire score."""
        # Each starts with its line end, so that a write that was cut short spoils only itself.
        lines = "".join(f"\n{unix_s:.3f} {smoke:.3f} {fire:.3f};" for unix_s, smoke, fire in rows)
        with open(self._scores, "a", opener=partial(os.open, mode=_PRIVATE)) as file:
            file.write(lines)

    def scores(self) -> list[tuple[float, ...]]:
        """The rows of `add_scores`, oldest first."""
        if not self._scores.exists():
            return []
        lines = self._scores.read_text(errors="replace").splitlines()
        return sorted(tuple(map(float, line[:-1].split())) for line in lines if line.endswith(";"))
