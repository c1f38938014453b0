"""Replay the clips, as they are and as worse cameras would show them.

python -m benchmarks.clips ../shared/data [--cues] [--model FILE]

The changed clips are kept in runs/clips. `--cues` repeats it all with each cue switched off.
"""

import argparse
import csv
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from statistics import median

from benchmarks import variants
from plumewatch.assets import SHIPPED_MODEL
from plumewatch.cameras.recordings import every_frame
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.pictures import resize
from plumewatch.watch.policy import Policy, Preset
from plumewatch.watch.rules import Rules
from plumewatch.worker.replay import Replay, openings
from plumewatch.worker.scoring import Onsets, Outcome, summarise

WORK = Path("runs/clips")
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
SHRUNK_CLIPS = ("pan-fire", "truck", "house-at-night")
FLAME_WIDTHS = (0.04, 0.03, 0.02, 0.015, 0.01)
RULES = Rules()
WITHOUT = {
    "stirring": replace(RULES, flame_stir=1e-9, smoke_stir=1e-9, still_score=RULES.suspect_score),
    "the old view": replace(RULES, trail_s=1e9),
    "habit": replace(RULES, habit_s=1e9),
    "travel": replace(RULES, travel_keeps=1.0),
    "the second look": replace(RULES, small_side=0.0),
}


def make_sets(data: Path) -> Iterator[tuple[str, list[Path]]]:
    """Each set's name and clips, which are written if they are not there yet."""
    originals = {kind: sorted((data / "clips" / kind).glob("*.mp4")) for kind in ("fire", "quiet")}
    yield from originals.items()
    for name, change, rate_share, kinds in VARIANTS:
        for kind in kinds:
            clips = [WORK / name / kind / source.name for source in originals[kind]]
            for source, clip in zip(originals[kind], clips, strict=True):
                if not clip.exists():
                    variants.rewrite(source, clip, change, rate_share)
            yield f"{name} {kind}", clips
    with (data / "photos/index.csv").open() as index:
        rows = [
            r for r in csv.DictReader(index) if r["split"] == "val" and r["source"] in SKY_SOURCES
        ]
    photos = [data / "photos/images/val" / row["image"] for row in rows[::2]]
    clips = [WORK / "sky/quiet" / f"{photo.stem}.mp4" for photo in photos]
    for photo, clip in zip(photos, clips, strict=True):
        if not clip.exists():
            variants.encode(clip, variants.sky(photo), Fraction(variants.SKY_FPS))
    yield "drifting sky", clips


def play(
    clip: Path,
    onset_s: float | None,
    detector: Detector,
    rules: Rules,
    preset: Preset = Preset.SITE,
) -> Outcome:
    """Up to the first alert on a fire, or else to the end."""
    replay, opened_s = Replay(clip, detector, rules, Policy(preset=preset)), []
    for moment in replay:
        opened_s += [time_s for time_s, _ in openings(moment)]
        if opened_s and onset_s is not None and opened_s[-1] >= onset_s:
            return Outcome(moment.decided_s, onset_s, opened_s)
    return Outcome(replay.duration_s, onset_s, opened_s)


def report(name: str, outcomes: dict[str, Outcome]) -> None:
    summary = summarise(list(outcomes.values()))
    wolves = [clip for clip, outcome in outcomes.items() if outcome.false_alerts]
    line = f"{name}: {len(wolves)} of {len(outcomes)} with a false alert {wolves}"
    if summary.fires:
        missed = [clip for clip, outcome in outcomes.items() if outcome.delay_s is None]
        line += f"; {summary.fires_found} found, missed {missed}"
        line += f", median {summary.median_delay_s} s, longest {summary.longest_delay_s} s"
    print(line, flush=True)


def shrink_fires(data: Path, detector: Detector, rules: Rules) -> None:
    """A flame's width is that of the detector's best box in the clip at its own size."""
    scene = resize(next(every_frame(data / "clips/quiet/garden-kiosk.mp4")).picture(), 1080, 1920)
    for name in SHRUNK_CLIPS:
        source, found = data / f"clips/fire/{name}.mp4", []
        for width in FLAME_WIDTHS:
            if not (clip := WORK / f"shrunk/{name}-{width}.mp4").exists():
                frames = [frame.picture() for frame in every_frame(source) if frame.time_s < 7][::5]
                flames = (
                    next((d for d in detector.detect(f) if d.label == "fire"), None) for f in frames
                )
                own = median(flame.box[2] - flame.box[0] for flame in flames if flame)
                variants.rewrite(source, clip, variants.inset(scene, width / own), limit_s=7)
            if (delay_s := play(clip, 0, detector, rules).delay_s) is not None:
                found.append(f"{width:.1%} in {delay_s:.1f} s")
        print(f"{name} in a 1080p scene: {', '.join(found) or 'not found'}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, default=SHIPPED_MODEL)
    parser.add_argument("--cues", action="store_true")
    options = parser.parse_args()
    detector, onsets = (
        Detector(ModelFile.read(options.model)),
        Onsets(options.data / "clips/clips.csv"),
    )
    for title, rules in {"nothing": RULES, **(WITHOUT if options.cues else {})}.items():
        print(f"\nWith {title} switched off")
        for name, clips in make_sets(options.data):
            burning = name.endswith("fire")
            report(
                name,
                {
                    c.stem: play(c, onsets.of(c) if burning else None, detector, rules)
                    for c in clips
                },
            )
        shrink_fires(options.data, detector, rules)
        tower = options.data / "clips/lookout/ridge-ignition.mkv"
        report(
            "lookout", {tower.stem: play(tower, onsets.of(tower), detector, rules, Preset.LOOKOUT)}
        )


if __name__ == "__main__":
    main()
