"""What a false alert's evidence offers its camera to learn."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from pydantic import ValidationError

from plumewatch.errors import InputError
from plumewatch.judgement.appearances import Appearance
from plumewatch.judgement.dismissals import BLINDING_SHARE
from plumewatch.judgement.tracks import same_thing
from plumewatch.store.folder import DataFolder
from plumewatch.vision.boxes import box_area
from plumewatch.vision.pictures import decode_picture
from plumewatch.worker.crops import crop_jpeg

log = logging.getLogger(__name__)

MOST_OF_AN_ALERT = 6
# From this likeness, a second one in the same place would keep nothing further quiet.
_REPEAT_LIKENESS = 0.98


@dataclass(frozen=True)
class Offer:
    """A possible look-alike, with its crop."""

    appearance: Appearance
    jpeg: bytes = field(repr=False)


def offers_of(folder: DataFolder, alert_id: str, verifier_sha256: str) -> list[Offer]:
    """The offers from an alert's opening and latest escalation, if this verifier saw them."""
    offers: list[Offer] = []
    for escalation in (False, True):
        try:
            for offer in _read(folder, alert_id, escalation, verifier_sha256):
                if not any(is_repeat(offer.appearance, other.appearance) for other in offers):
                    offers.append(offer)
        except FileNotFoundError:
            continue
        except (OSError, InputError, ValidationError) as error:
            log.error("The evidence of alert %s cannot be learnt from: %s", alert_id, error)
    return offers[:MOST_OF_AN_ALERT]


def is_repeat(a: Appearance, b: Appearance) -> bool:
    """Whether two are the same look in the same place."""
    in_one_place = a.label == b.label and same_thing(a.box, b.box)
    return in_one_place and a.likeness(np.array(b.features)) >= _REPEAT_LIKENESS


def _read(folder: DataFolder, alert_id: str, escalation: bool, sha256: str) -> Iterator[Offer]:
    evidence = folder.evidence(alert_id, escalation)
    # Any large fire would pass for fog that filled the picture.
    narrow = [a for a in evidence.appearances(sha256) if box_area(a.box) <= BLINDING_SHARE]
    if narrow:
        picture = decode_picture(evidence.clean.read_bytes(), "its snapshot")
        yield from (Offer(appearance, crop_jpeg(picture, appearance.box)) for appearance in narrow)
