"""How soon a spoilt picture is a fault, and how often a sound one is.

python -m benchmarks.picture_faults ../shared/data
"""

import argparse
import math
import statistics
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from benchmarks import spoiling
from benchmarks.halves import half_of
from benchmarks.spoiling import LOOK_S, Change, Film, playing
from plumewatch.cameras.recordings import every_frame
from plumewatch.judgement.tamper import TamperCheck, TamperKind
from plumewatch.vision.boxes import Picture

_CACHE = Path("runs/picture-looks")
_VIEW_PX = 384
_SOUND_S = 20
_PROMISED_S = 60
_HARMLESS_S = 360
_LOOKOUT_INTERVAL_S = 30
_LOOKOUT_FRAME_S = 60
Scenes = dict[Path, list[Picture]]


def looks_of(clip: Path) -> list[Picture]:
    """A clip as one small grey picture every 2 s. The result is cached."""
    if not (cached := _CACHE / f"{clip.parent.name}-{clip.stem}.npy").exists():
        looks: list[Picture] = []
        due_s, scaler = 0.0, VideoReformatter()
        for frame in every_frame(clip):
            if frame.time_s >= due_s - 0.01:
                due_s = frame.time_s + LOOK_S
                height, width = (round(n * _VIEW_PX / max(frame.shape)) for n in frame.shape)
                view = frame.scaled(height, width, scaler)
                looks.append(np.asarray(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY), np.uint8))
        _CACHE.mkdir(parents=True, exist_ok=True)
        np.save(cached, looks)
    return list(np.load(cached))


def first_fault(
    film: Film, for_s: float, before: Film | None = None, keyframe_gap_s: float = LOOK_S
) -> tuple[float, TamperKind | None]:
    """When a film gives its first fault and which, after 20 s of another if one is given."""
    check = TamperCheck(LOOK_S)
    for time_s in range(-_SOUND_S if before else 0, round(for_s) + 1, round(LOOK_S)):
        grey = before(time_s) if before and time_s < 0 else film(time_s)
        check.observe(time_s, grey, keyframe=math.floor(time_s / keyframe_gap_s))
        if check.fault:
            return time_s, check.fault
    return math.inf, None


def _sound(name: str, looks: Sequence[Picture]) -> Film:
    """The same camera before its fault."""
    if "pan" in name or "tour" in name:
        return spoiling.aimed(lambda _: (0, 0.3), looks)
    return playing(looks)


def _time_fault(name: str, change: Change, scenes: Scenes) -> None:
    films = {clip: change(looks) for clip, looks in scenes.items()}
    cells = []
    for is_known in (True, False):
        times_s = {
            clip: first_fault(film, _PROMISED_S, _sound(name, scenes[clip]) if is_known else None)[
                0
            ]
            for clip, film in films.items()
        }
        for half in (0, 1):
            own = [time_s for clip, time_s in times_s.items() if half_of(clip) == half]
            cells.append(f"{sum(map(math.isfinite, own))} of {len(own)}")
        found = [time_s for time_s in times_s.values() if math.isfinite(time_s)]
        cells.append(f"{statistics.median(found):g} s, {max(found):g} s" if found else "")
    print("|", " | ".join([name, *cells]), "|", flush=True)


def _count_false(name: str, troubles: dict[Path, TamperKind | None]) -> None:
    cells = [
        f"{sum(bool(troubles[clip]) for clip in own)} of {len(own)}"
        for own in ([clip for clip in troubles if half_of(clip) == half] for half in (0, 1))
    ]
    which = ", ".join(f"{clip.stem} ({trouble})" for clip, trouble in troubles.items() if trouble)
    print("|", " | ".join([name, *cells, which]), "|", flush=True)


def _lookout_fault(looks: Sequence[Picture]) -> TamperKind | None:
    check = TamperCheck(_LOOKOUT_INTERVAL_S)
    for number, grey in enumerate(looks):
        check.observe(number * _LOOKOUT_FRAME_S, grey)
        if check.fault:
            break
    return check.fault


def _false_faults(data: Path, scenes: Scenes, few: Scenes) -> None:
    print("\n| Sound picture | Faults, half 0 | Half 1 | Which |\n|---|---|---|---|")
    began_s, count = time.process_time(), 0
    for kind in ("quiet", "fire", "smoke", "lookalike"):
        troubles = {}
        for clip in sorted(data.glob(f"clips/**/{kind}/*")):
            looks = looks_of(clip)
            for_s = LOOK_S * max(60, len(looks))
            troubles[clip] = first_fault(playing(looks), for_s)[1]
            count += round(for_s / LOOK_S)
        _count_false(f"{kind} clips, played round", troubles)
    look_ms = 1000 * (time.process_time() - began_s) / count
    towers = sorted(data.glob("clips/**/lookout/*"))
    _count_false("lookouts", {clip: _lookout_fault(looks_of(clip)) for clip in towers})
    for name, change in spoiling.HARMLESS.items():
        run = partial(first_fault, for_s=_HARMLESS_S if name in ("dusk", "fog") else _PROMISED_S)
        _count_false(name, {c: run(change(v), before=playing(v))[1] for c, v in scenes.items()})
    for gap_s in (2, 10, 60):
        films = {clip: spoiling.still_room(gap_s, looks) for clip, looks in few.items()}
        troubles = {c: first_fault(f, 78, keyframe_gap_s=gap_s)[1] for c, f in films.items()}
        _count_false(f"still room, keyframes {gap_s} s apart", troubles)
    print(f"\nA look takes about {look_ms:.1f} ms of CPU.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="", help="the faults with this in their name, or `false`")
    parser.add_argument("--encoded", type=int, default=6, help="scenes that go through an encoder")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    clips = sorted((options.data / "clips/quiet").iterdir())
    clips += sorted((options.data / "clips/more/quiet").glob("[lop]*"))[::3]
    scenes = {clip: looks_of(clip) for clip in clips}
    few = dict(list(scenes.items())[1 :: max(len(scenes) // options.encoded, 1)][: options.encoded])
    print("| Fault | In 60 s, half 0 | Half 1 | Median, most | From the start | Half 1 | Times |")
    print("|---|---|---|---|---|---|---|")
    for name, change in spoiling.FAULTS.items():
        if options.only in name:
            _time_fault(name, change, few if name.startswith(("card", "frozen")) else scenes)
    if options.only in "false":
        _false_faults(options.data, scenes, few)


if __name__ == "__main__":
    main()
