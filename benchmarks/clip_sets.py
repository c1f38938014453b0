"""The sets of clips that alarms are measured on. Changed clips are written once, to runs/clips."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path

from benchmarks import rising, variants
from benchmarks.encoding import encode
from benchmarks.halves import half_of
from benchmarks.zoomed import zoomed_clips
from plumewatch.cameras.recordings import every_frame
from plumewatch.judgement.policy import Policy, Preset
from plumewatch.offline.scoring import Onsets, is_true_alert
from plumewatch.vision.boxes import Box, Picture
from plumewatch.vision.pictures import resize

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
_DISTANT_SHARE = 0.125
_DISTANT_S = 16
_DEFAULTS = Policy()
_SMOKE_ONLY = Policy(labels=("smoke",))
_TOWER = Policy(preset=Preset.LOOKOUT)
# The altered sets are made from the first folder alone.
_FIRST = "clips"
_MORE = "clips/more"


@dataclass(frozen=True)
class Case:
    clip: Path
    onset_s: float | None = None
    place: Box | None = None
    """The box in which it burns."""
    policy: Policy = _DEFAULTS
    kind: str = ""
    """The kind of its rising plume, if it has one."""
    half: int = 0
    """The half of the scene that it was made from."""

    def is_true(self, time_s: float, box: Box) -> bool:
        """Whether an alert comes after the onset, and has its middle on the fire."""
        return is_true_alert(time_s, box, self.onset_s, self.place)


def _originals(kind: str, data: Path, folders: tuple[str, ...] = (_FIRST, _MORE)) -> list[Case]:
    with FIRES.open() as file:
        places = {
            row["clip"]: (float(row["x1"]), float(row["y1"]), float(row["x2"]), float(row["y2"]))
            for row in csv.DictReader(file)
        }
    cases = []
    for folder in folders:
        onsets = Onsets(data / folder / "clips.csv")
        for clip in sorted((data / folder / kind).iterdir()):
            onset_s = onsets.of(clip)
            place = None if onset_s is None else places[clip.stem]
            cases.append(Case(clip, onset_s, place, half=half_of(clip)))
    return cases


def _first(kind: str, data: Path) -> list[Case]:
    return _originals(kind, data, (_FIRST,))


def _lookalikes(data: Path) -> list[Case]:
    """Clips in which nothing burns, but in which an alert is no fault."""
    clips = sorted((data / _MORE / "lookalike").iterdir())
    return [Case(clip, half=half_of(clip)) for clip in clips]


def _lookout(data: Path) -> list[Case]:
    return [replace(case, policy=_TOWER) for case in _originals("lookout", data)]


def _rising(data: Path) -> list[Case]:
    """Plumes laid over quiet scenes. Each half has each plume in each kind equally often."""
    quiet = {case.clip.stem: case for case in _originals("quiet", data)}
    plumes = [data / _MORE / "plumes" / f"{name}.mp4" for name in rising.PLUMES]
    cases = []
    for number, name in enumerate(name for half in rising.SCENES for name in half):
        for turn, kind in enumerate(rising.KINDS, number):
            scene, plume = quiet[name], plumes[turn % len(plumes)]
            clip, place = rising.rising_clip(scene.clip, plume, kind, WORK / "rising")
            cases.append(Case(clip, rising.ONSET_S, place, kind=kind, half=scene.half))
    return cases


def _zoomed(data: Path) -> list[Case]:
    return [
        replace(case, clip=clip)
        for case in _originals("quiet", data)
        for clip in zoomed_clips(case.clip, WORK / "zoomed")
    ]


def _altered(
    name: str, change: variants.Change, rate_share: float | None, kind: str, data: Path
) -> list[Case]:
    return [_changed(case, WORK / name / kind, change, rate_share) for case in _first(kind, data)]


def _changed(case: Case, folder: Path, change: variants.Change, rate_share: float | None) -> Case:
    if not (clip := folder / case.clip.name).exists():
        variants.rewrite(case.clip, clip, change, rate_share)
    if case.place and change is variants.mirrored:
        x1, y1, x2, y2 = case.place
        return replace(case, clip=clip, place=(1 - x2, y1, 1 - x1, y2))
    return replace(case, clip=clip)


def _turning_grey(data: Path) -> list[Case]:
    cases = []
    for case in _first("fire", data):
        if not case.onset_s:
            if not (clip := WORK / "turning-grey" / case.clip.name).exists():
                variants.turn_grey(case.clip, clip)
            cases.append(replace(case, clip=clip))
    return cases


def _slow_smoke(data: Path) -> list[Case]:
    """Slowed fires. No flame flickers so slowly, so only the smoke may alert."""
    with (data / "clips/clips.csv").open() as file:
        smoky = {Path(row["file"]).name for row in csv.DictReader(file) if row["content"] != "fire"}
    cases = []
    for case in _first("fire", data):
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
            encode(clip, variants.sky(photo), Fraction(variants.SKY_FPS))
    return [Case(clip, half=half_of(clip)) for clip in clips]


def _shrunk(name: str, data: Path) -> list[Case]:
    source, scene, cases = data / f"clips/fire/{name}.mp4", _still_scene(data), []
    for flame_width in FLAME_WIDTHS:
        share = flame_width / SHRUNK_CLIPS[name]
        if not (clip := WORK / "shrunk" / name / f"{flame_width:.1%}.mp4").exists():
            variants.rewrite(source, clip, variants.inset(scene, share), limit_s=_SHRUNK_S)
        cases.append(Case(clip, 0, _inset_place(share, scene), half=half_of(source)))
    return cases


def _distant(kind: str, data: Path) -> list[Case]:
    scene, cases = _still_scene(data), []
    change, place = variants.inset(scene, _DISTANT_SHARE), _inset_place(_DISTANT_SHARE, scene)
    for case in _first(kind, data):
        if not (clip := WORK / "distant" / kind / case.clip.name).exists():
            variants.rewrite(case.clip, clip, change, limit_s=(case.onset_s or 0) + _DISTANT_S)
        cases.append(replace(case, clip=clip, place=place if case.place else None))
    return cases


def _still_scene(data: Path) -> Picture:
    return resize(next(every_frame(data / "clips/quiet/garden-kiosk.mp4")).picture(), 1080, 1920)


def _inset_place(share: float, scene: Picture) -> Box:
    # No fire clip is taller than it is wide.
    (x, y), half_height = variants.INSET_MIDDLE, share / 2 * scene.shape[1] / scene.shape[0]
    return x - share / 2, y - half_height, x + share / 2, y + half_height


SETS: dict[str, Callable[[Path], list[Case]]] = {
    "fire": partial(_originals, "fire"),
    "quiet": partial(_originals, "quiet"),
    "smoke": partial(_originals, "smoke", folders=(_MORE,)),
    "lookalike": _lookalikes,
    "lookout": _lookout,
    "rising": _rising,
    "zoomed": _zoomed,
    **{
        f"{name} {kind}": partial(_altered, name, change, rate_share, kind)
        for name, change, rate_share, kinds in VARIANTS
        for kind in kinds
    },
    "turning grey": _turning_grey,
    "slow smoke": _slow_smoke,
    "drifting sky": _skies,
    **{f"distant {kind}": partial(_distant, kind) for kind in ("fire", "quiet")},
    **{f"shrunk {name}": partial(_shrunk, name) for name in SHRUNK_CLIPS},
}
"""The sets by name. Each takes the folder of data, and writes its own missing clips."""
