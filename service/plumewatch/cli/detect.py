"""`plumewatch detect`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from plumewatch.cameras.recordings import every_frame
from plumewatch.cli.common import (
    VIDEO_SUFFIXES,
    AsJson,
    MinScore,
    for_each_file,
    new_file,
    with_settings,
)
from plumewatch.hub.settings import Settings
from plumewatch.vision.boxes import Detection, Picture
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import usable_cores
from plumewatch.vision.drawing import annotate
from plumewatch.vision.pictures import PICTURE_SUFFIXES, encode_jpeg, is_picture, read_frames
from plumewatch.vision.stills import VerifiedDetection, verify_best
from plumewatch.worker.direct_verifier import DirectVerifier
from plumewatch.worker.verifier_files import VerifierFiles
from plumewatch.worker.worker import load_verifier


@with_settings("model", "verifier", "verify", "device")
def detect(
    paths: Annotated[list[Path], typer.Argument(help="Pictures, videos, or folders of them.")],
    settings: Settings,
    min_score: MinScore = None,
    as_json: AsJson = False,
    save: Annotated[
        Path | None, typer.Option(help="Write each picture here, with its boxes.", file_okay=False)
    ] = None,
) -> None:
    """Find smoke and fire in each picture, and in every frame of each video or animation.

    The three best boxes of a still picture also go to the verifier.
    """
    detector = Detector(ModelFile.read(settings.model), settings.device)
    detector.require_photos()
    files = VerifierFiles.read(settings.verifier)
    loaded = load_verifier(files, detector, usable_cores()).verifier
    direct = DirectVerifier(loaded) if loaded else None

    def handle(path: Path, name: Path) -> None:
        for number, (time_s, page, picture) in enumerate(_pictures(path)):
            found = detector.detect(picture, min_score)
            if loaded and direct and time_s is None:
                found = verify_best(picture, found, loaded, direct.judge)
            print(_line(path, time_s, page, found, as_json), flush=True)
            if save:
                stem = name.stem if time_s is None and not page else f"{name.stem}-{number:06}"
                jpeg = encode_jpeg(annotate(picture, found))
                new_file(save / name.parent, stem, ".jpg").write_bytes(jpeg)

    for_each_file(paths, PICTURE_SUFFIXES | VIDEO_SUFFIXES, handle)


def _pictures(path: Path) -> Iterator[tuple[float | None, int | None, Picture]]:
    """Yield a file's pictures, each with its time if it moves, or its page if it has several."""
    if is_picture(path):
        for each in read_frames(path):
            yield each.time_s, each.number if each.time_s is None else None, each.picture
    else:
        yield from ((round(frame.time_s, 3), None, frame.picture()) for frame in every_frame(path))


def _line(
    path: Path, time_s: float | None, page: int | None, found: list[Detection], as_json: bool
) -> str:
    if as_json:
        place = {"source": str(path), "time_s": time_s} | ({"page": page} if page else {})
        return json.dumps(place | {"detections": [asdict(detection) for detection in found]})
    where = f", page {page}" if page else "" if time_s is None else f" at {time_s:.2f} s"
    return f"{path}{where}: {', '.join(map(_words, found)) or 'nothing'}"


def _words(found: Detection) -> str:
    both = f" (verified {found.verified:.2f})" if isinstance(found, VerifiedDetection) else ""
    return f"{found.label} {found.score:.2f}{both}"
