"""The sets of clips that alarms are measured on. Changed clips are written once, to runs/clips."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from benchmarks import variants
from plumewatch.cameras.recordings import every_frame
from plumewatch.vision.boxes import Box, Picture
from plumewatch.vision.pictures import resize
from plumewatch.watch.policy import Policy, Preset
from plumewatch.worker.scoring import Onsets

WORK = Path("runs/clips")
# Around each clip's flames and smoke, from its start to its end. Model-labelled.
FIRES = Path(__file__).with_name("fires.csv")
# A name, the change, the share of the bit rate, and the sets that it is applied to.
VARIANTS = [
    ("mirrored", variants.mirrored, None, ("fire", "quiet")),
    ("darkened", variants.darkened, None, ("fire", "quiet")),
    ("starved", variants.unchanged, 0.25, ("fire", "quiet")),
    ("shaken", variants.shaken, None, ("fire", "quiet")),
    ("infrared", variants.infrared, None, ("fire",)),
    ("fogged", variants.fogged, None, ("quiet",)),
]
SKY_SOURCES = ("neg-ccsn", "neg-mwd")
# The width of the largest flame, as a share of the clip's own picture. Model-labelled.
SHRUNK_CLIPS = {"pan-fire": 0.104, "truck": 0.238, "house-at-night": 0.147}
FLAME_WIDTHS = (0.03, 0.02, 0.015, 0.01, 0.0075, 0.005)
_SHRUNK_S = 7
# A whole clip in this share of the scene's width, for this long after its onset.
_DISTANT_SHARE, _DISTANT_S = 0.125, 16
_DEFAULTS, _SMOKE_ONLY = Policy(), Policy(labels=("smoke",))


@dataclass(frozen=True)
class Case:
    clip: Path
    onset_s: float | None = None
    place: Box | None = None
    """Where it burns."""
    policy: Policy = _DEFAULTS

    def is_true(self, time_s: float, box: Box) -> bool:
        """Whether an alert comes after the onset, and has its middle on the fire."""
        if self.onset_s is None or self.place is None or time_s < self.onset_s:
            return False
        x1, y1, x2, y2 = self.place
        return x1 <= (box[0] + box[2]) / 2 <= x2 and y1 <= (box[1] + box[3]) / 2 <= y2


def make_sets(data: Path) -> Iterator[tuple[str, list[Case]]]:
    """Each set's name and cases."""
    onsets = Onsets(data / "clips/clips.csv")
    with FIRES.open() as file:
        places = {
            row["clip"]: (float(row["x1"]), float(row["y1"]), float(row["x2"]), float(row["y2"]))
            for row in csv.DictReader(file)
        }
    originals = {
        kind: [
            Case(clip, onsets.of(clip), places.get(clip.stem))
            for clip in sorted((data / "clips" / kind).iterdir())
        ]
        for kind in ("fire", "quiet", "lookout")
    }
    yield "fire", originals["fire"]
    yield "quiet", originals["quiet"]
    for name, change, rate_share, kinds in VARIANTS:
        for kind in kinds:
            cases = [
                _changed(case, WORK / name / kind, change, rate_share) for case in originals[kind]
            ]
            yield f"{name} {kind}", cases
    yield "turning grey", [_turning_grey(case) for case in originals["fire"] if not case.onset_s]
    yield "slow smoke", _slow_smoke(data, originals["fire"])
    yield "drifting sky", _skies(data)
    scene = resize(next(every_frame(data / "clips/quiet/garden-kiosk.mp4")).picture(), 1080, 1920)
    for kind in ("fire", "quiet"):
        yield f"distant {kind}", [_distant(case, kind, scene) for case in originals[kind]]
    for name in SHRUNK_CLIPS:
        source = data / f"clips/fire/{name}.mp4"
        yield f"shrunk {name}", [_shrunk(source, scene, width) for width in FLAME_WIDTHS]
    tower = Policy(preset=Preset.LOOKOUT)
    yield "lookout", [replace(case, policy=tower) for case in originals["lookout"]]


def _changed(case: Case, folder: Path, change: variants.Change, rate_share: float | None) -> Case:
    if not (clip := folder / case.clip.name).exists():
        variants.rewrite(case.clip, clip, change, rate_share)
    if case.place and change is variants.mirrored:
        x1, y1, x2, y2 = case.place
        return replace(case, clip=clip, place=(1 - x2, y1, 1 - x1, y2))
    return replace(case, clip=clip)


def _turning_grey(case: Case) -> Case:
    if not (clip := WORK / "turning-grey" / case.clip.name).exists():
        variants.turn_grey(case.clip, clip)
    return replace(case, clip=clip)


def _slow_smoke(data: Path, fires: list[Case]) -> list[Case]:
    """No flame flickers so slowly, so only the smoke may alert."""
    with (data / "clips/clips.csv").open() as file:
        smoky = {Path(row["file"]).name for row in csv.DictReader(file) if row["content"] != "fire"}
    cases = []
    for case in fires:
        if case.clip.name in smoky and not case.onset_s:
            if not (clip := WORK / "slowed" / case.clip.name).exists():
                variants.slow_down(case.clip, clip)
            cases.append(replace(case, clip=clip, policy=_SMOKE_ONLY))
    return cases


def _skies(data: Path) -> list[Case]:
    with (data / "photos/index.csv").open() as index:
        rows = [
            r for r in csv.DictReader(index) if r["split"] == "val" and r["source"] in SKY_SOURCES
        ]
    photos = [data / "photos/images/val" / row["image"] for row in rows[::2]]
    clips = [WORK / "sky/quiet" / f"{photo.stem}.mp4" for photo in photos]
    for photo, clip in zip(photos, clips, strict=True):
        if not clip.exists():
            variants.encode(clip, variants.sky(photo), Fraction(variants.SKY_FPS))
    return [Case(clip) for clip in clips]


def _shrunk(source: Path, scene: Picture, flame_width: float) -> Case:
    share = flame_width / SHRUNK_CLIPS[source.stem]
    if not (clip := WORK / "shrunk" / source.stem / f"{flame_width:.1%}.mp4").exists():
        variants.rewrite(source, clip, variants.inset(scene, share), limit_s=_SHRUNK_S)
    return Case(clip, 0, _inset_place(share, scene))


def _distant(case: Case, kind: str, scene: Picture) -> Case:
    if not (clip := WORK / "distant" / kind / case.clip.name).exists():
        limit_s = (case.onset_s or 0) + _DISTANT_S
        variants.rewrite(case.clip, clip, variants.inset(scene, _DISTANT_SHARE), limit_s=limit_s)
    return Case(clip, case.onset_s, _inset_place(_DISTANT_SHARE, scene))


def _inset_place(share: float, scene: Picture) -> Box:
    # No fire clip is taller than it is wide.
    (x, y), half_height = variants.INSET_MIDDLE, share / 2 * scene.shape[1] / scene.shape[0]
    return x - share / 2, y - half_height, x + share / 2, y + half_height
