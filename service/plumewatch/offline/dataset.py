"""Judged alerts as a dataset in YOLO layout, to fine-tune a detector on."""

import contextlib
import logging
import math
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from sqlalchemy import URL, func, or_, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from plumewatch.cameras.faults import StreamError
from plumewatch.cameras.recordings import every_frame
from plumewatch.clock import Clock
from plumewatch.errors import InputError
from plumewatch.files import check_new_folder
from plumewatch.judgement.policy import Policy
from plumewatch.judgement.zones import Zones
from plumewatch.store.database import make_engine, unopenable, upgrade_tables
from plumewatch.store.evidence import Evidence
from plumewatch.store.tables import AlertRow
from plumewatch.vision.boxes import Box, Picture, centred
from plumewatch.vision.letterbox import PAD_VALUE
from plumewatch.vision.opinions import LABELS
from plumewatch.vision.pictures import encode_jpeg, read_picture

log = logging.getLogger(__name__)

_FRAME_INTERVAL_S = 3.0
_SHOWN_AN_EPOCH = 400
_MOST_REPEATS = 50
# A clip reaches 10 s either way, and a fire is in view for a while before its alert.
_CLIP_REACH = timedelta(seconds=30)
# A detector that boxed one label may have missed the other, whose absence must not be taught.
_DESCRIPTION = f"""# The boxes are model-labelled: the detector's, in confirmed alerts.
train: images
names: [{", ".join(LABELS)}]
unlabelled:
  images/smoke: [fire]
  images/fire: [smoke]
"""


def export_judged(database_url: str | URL, evidence_folder: Path, out: Path) -> Counter[str]:
    """Write the dataset, and count its pictures by verdict. The service may be running.

    Harmless smoke is still smoke, so only a `false` alert becomes a picture of nothing.
    """
    check_new_folder(out)
    engine, now = make_engine(database_url), Clock().now()
    try:
        with Session(engine) as session:
            # This is rolled back, since an earlier release may still be running on the database.
            upgrade_tables(session.connection())
            wanted = (AlertRow.verdict.is_not(None), ~AlertRow.drill)
            judged = session.scalars(select(AlertRow).where(*wanted)).all()
            alone = [row for row in judged if not _overlaps_another_alert(session, row, now)]
    except DBAPIError as error:
        raise unopenable(engine, error) from None
    finally:
        engine.dispose()
    latest = [(row, _judged_evidence(evidence_folder, row.id)) for row in alone]
    kept = [(row, evidence) for row, evidence in latest if evidence.is_labelled]
    if len(kept) < len(judged):
        log.warning(
            "Left out: %d alerts that may show another alert's fire, and %d without a snapshot",
            *(len(judged) - len(alone), len(alone) - len(kept)),
        )
    if not kept:
        raise InputError("no alert with a usable snapshot has a verdict yet")
    # These are pictures of the site, and as private as the data folder.
    out.mkdir(0o700, parents=True, exist_ok=True)
    for kind in ("images", "labels"):
        for folder in ("nothing", *LABELS, "-".join(LABELS)):
            (out / kind / folder).mkdir(parents=True)
    counts: Counter[str] = Counter()
    for row, evidence in kept:
        write = _write_empty if row.verdict == "false" else _write_boxed
        counts[str(row.verdict)] += write(evidence, row.id, out)
    (out / "data.yaml").write_text(_DESCRIPTION)
    _write_repeats(out)
    return counts


def _judged_evidence(folder: Path, alert_id: str) -> Evidence:
    """The alert's latest evidence, since an escalation takes back `false` and `harmless`."""
    escalation = Evidence(folder, alert_id, True)
    return escalation if escalation.snapshot.exists() else Evidence(folder, alert_id)


def _write_repeats(out: Path) -> None:
    """Write how often each picture is shown, since a few among thousands would teach nothing."""
    pictures = sorted(path.relative_to(out) for path in out.glob("images/*/*.jpg"))
    times = min(math.ceil(_SHOWN_AN_EPOCH / len(pictures)), _MOST_REPEATS)
    (out / "repeats.txt").write_text("".join(f"{times} {path.as_posix()}\n" for path in pictures))


def _overlaps_another_alert(session: Session, row: AlertRow, now: datetime) -> bool:
    """Whether its camera had another alert at the time, which these labels would call nothing.

    A harmless fire goes on unseen for as long as it is dismissed.
    """
    ended_at = func.coalesce(AlertRow.dismissed_until, AlertRow.resolved_at)
    margin = _CLIP_REACH if row.verdict == "false" else timedelta()
    others = select(AlertRow.id).where(
        AlertRow.camera_id == row.camera_id,
        AlertRow.id != row.id,
        ~AlertRow.drill,
        AlertRow.verdict.is_distinct_from("false"),
        AlertRow.opened_at <= (row.resolved_at or now) + margin,
        or_(AlertRow.resolved_at.is_(None), ended_at >= row.opened_at - margin),
    )
    return session.scalar(others.limit(1)) is not None


def _write_boxed(evidence: Evidence, alert_id: str, out: Path) -> int:
    """Write and count the snapshot, with its boxes as labels."""
    boxes = evidence.boxes()
    folder = "-".join(label for label in LABELS if any(found.label == label for found in boxes))
    places = [found.box for found in boxes]
    rows = [
        f"{LABELS.index(found.label)} {' '.join(f'{value:.5f}' for value in values)}\n"
        for found, values in zip(boxes, centred(np.array(places)), strict=True)
    ]
    jpeg = _as_watched(read_picture(evidence.clean), evidence.policy(), places)
    (out / "images" / folder / f"{alert_id}.jpg").write_bytes(jpeg)
    (out / "labels" / folder / f"{alert_id}.txt").write_text("".join(rows))
    return 1


def _write_empty(evidence: Evidence, alert_id: str, out: Path) -> int:
    """Write and count the snapshot and frames from all through the clip. None shows a fire."""
    policy = evidence.policy()
    # A camera that is told to ignore smoke may well show some.
    kind = "nothing" if set(policy.labels) == set(LABELS) else policy.labels[0]
    folder, count, due_s = out / "images" / kind, 1, 0.0
    (folder / f"{alert_id}.jpg").write_bytes(_as_watched(read_picture(evidence.clean), policy))
    clip = evidence.original if evidence.original.exists() else evidence.clip
    with contextlib.suppress(StreamError):
        for frame in every_frame(clip):
            if frame.time_s >= due_s:
                jpeg = _as_watched(frame.picture(), policy)
                (folder / f"{alert_id}-{count}.jpg").write_bytes(jpeg)
                count, due_s = count + 1, frame.time_s + _FRAME_INTERVAL_S
    return count


def _as_watched(picture: Picture, policy: Policy, kept: Iterable[Box] = ()) -> bytes:
    """A JPEG that is blank outside the camera's zones, where a chimney may smoke with no label."""
    height, width = picture.shape[:2]
    blank = Zones(policy.include, policy.exclude).unwatched(height, width)
    for x1, y1, x2, y2 in kept:
        rows = slice(round(y1 * height), round(y2 * height))
        blank[rows, round(x1 * width) : round(x2 * width)] = False
    return encode_jpeg(np.where(blank[..., None], np.uint8(PAD_VALUE), picture))
