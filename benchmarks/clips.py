"""Replay the clips, as they are and as worse cameras would show them.

python -m benchmarks.clips ../shared/data [--without PART ...] [--model FILE] [--only SET ...]

`--without` repeats each set with each of those parts of the judgement switched off.
"""

import argparse
import hashlib
import math
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from benchmarks.clip_sets import SETS, Case
from plumewatch.assets import SHIPPED_CHANGE_MODEL, SHIPPED_MODEL, SHIPPED_VERIFIER
from plumewatch.judgement.episodes import Change
from plumewatch.judgement.rules import Rules
from plumewatch.offline.replay import Replay
from plumewatch.vision.boxes import Floats, Picture
from plumewatch.vision.changes import ChangeDetector
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device
from plumewatch.vision.opinions import Opinion
from plumewatch.vision.verifier import Verifier

RULES = Rules()
WITHOUT: dict[str, Rules | None] = {
    "verifier": None,
    "changes": replace(RULES, change_score=math.inf),
    "motion": replace(RULES, flame_motion=1e-9, smoke_motion=1e-9, still_score=RULES.suspect_score),
    "old-view": replace(RULES, trail_s=1e9),
    "doubt": replace(RULES, doubtful_gain=1.0),
    "glints": replace(RULES, glint_interval_s=math.inf),
    "second-look": replace(RULES, small_side=0.0, glint_interval_s=math.inf),
}


class RememberingDetector(Detector):
    """A detector that analyses each canvas once, since most rules ask for the same looks."""

    def __init__(self, model: Path) -> None:
        super().__init__(ModelFile.read(model), Device.CPU, cores=1)
        self.answers: dict[bytes, Floats] = {}

    def infer(self, canvases: Sequence[Picture]) -> Floats:
        keys = [hashlib.sha256(canvas.data).digest() for canvas in canvases]
        for key, canvas in zip(keys, canvases, strict=True):
            if key not in self.answers:
                self.answers[key] = super().infer([canvas])[0]
        return np.stack([self.answers[key] for key in keys])


class TimedVerifier(Verifier):
    """A verifier that counts its crops, and the CPU time that they take."""

    crops, cpu_s = 0, 0.0

    def judge(self, crops: Sequence[Picture]) -> list[Opinion]:
        began_s, opinions = time.thread_time(), super().judge(crops)
        self.crops, self.cpu_s = self.crops + len(crops), self.cpu_s + time.thread_time() - began_s
        return opinions


@dataclass(frozen=True)
class Networks:
    detector: RememberingDetector
    verifier: TimedVerifier
    changes: ChangeDetector


@dataclass
class Played:
    """What a whole clip came to."""

    case: Case
    delays_s: list[float] = field(default_factory=list)
    """The delays of the alerts on its fire."""
    label: str = ""
    """The label of the first alert on its fire."""
    false_s: list[float] = field(default_factory=list)
    """The times at which false alerts opened."""
    ended_s: list[float] = field(default_factory=list)
    looks: int = 0
    crops: int = 0
    verifying_s: float = 0.0
    duration_s: float = 0.0


@cache
def load(model: Path, verifier: Path) -> Networks:
    cv2.setNumThreads(0)
    changes = ChangeDetector(ModelFile.read(SHIPPED_CHANGE_MODEL))
    return Networks(RememberingDetector(model), TimedVerifier(ModelFile.read(verifier)), changes)


def play(case: Case, networks: Networks, rules: Rules | None) -> Played:
    """What a clip comes to under these rules. None means the default rules and no verifier."""
    verifier, played = networks.verifier, Played(case)
    verifier.crops, verifier.cpu_s = 0, 0.0
    helpers = (verifier, networks.changes) if rules else (None, None)
    replay = Replay(case.clip, networks.detector, rules or RULES, case.policy, None, *helpers)
    for moment in replay:
        played.looks += 1
        time_s = moment.decided_s
        for subject in (f.subject for f in moment.findings if f.change is Change.OPENED):
            if case.is_true(time_s, subject.box):
                played.delays_s.append(time_s - (case.onset_s or 0))
                played.label = played.label or subject.label
            else:
                played.false_s.append(time_s)
        played.ended_s += [moment.decided_s for f in moment.findings if f.change is Change.ENDED]
    played.duration_s = replay.duration_s
    played.crops, played.verifying_s = verifier.crops, verifier.cpu_s
    return played


def play_under_each(
    model: Path, verifier: Path, all_rules: Sequence[Rules | None], case: Case
) -> list[Played]:
    networks = load(model, verifier)
    networks.detector.answers.clear()
    return [play(case, networks, rules) for rules in all_rules]


def count(plays: Sequence[Played]) -> str:
    """The fires found and the false alerts."""
    fires, delays_s = (
        [p for p in plays if p.case.place],
        [p.delays_s[0] for p in plays if p.delays_s],
    )
    minutes = sum(p.duration_s for p in plays) / 60
    text = f"{sum(len(p.false_s) for p in plays)} false in {minutes:.0f} minutes"
    if delays_s:
        text = f"median {median(delays_s):.1f} s, most {max(delays_s):.1f} s; {text}"
    return f"{len(delays_s)} of {len(fires)} found, {text}" if fires else text


def describe(plays: Sequence[Played]) -> str:
    duration_s, crops = sum(p.duration_s for p in plays), sum(p.crops for p in plays)
    verifying_s = sum(p.verifying_s for p in plays)
    lines = [
        count(plays),
        f"{len(plays)} clips, {sum(p.looks for p in plays) / duration_s:.2f} looks a second, "
        f"{crops} crops of {1000 * verifying_s / max(crops, 1):.0f} CPU-ms: "
        f"{verifying_s / duration_s:.2%} of a core",
    ]
    groups = {f"half {half}": [p for p in plays if p.case.half == half] for half in (0, 1)}
    groups |= {p.case.kind: [o for o in plays if o.case.kind == p.case.kind] for p in plays}
    lines += [f"{title}: {count(own)}" for title, own in groups.items() if title and own]
    lists = {
        "missed": [(p, "") for p in plays if p.case.place and not p.delays_s],
        "false alert": [(p, f" at {p.false_s[0]:.0f} s") for p in plays if p.false_s],
        "several alerts": [(p, "") for p in plays if len(p.delays_s) > 1],
        "ended": [(p, f" at {p.ended_s[0]:.0f} s") for p in plays if p.ended_s],
    }
    lines += [
        f"{title}: {', '.join(p.case.clip.stem + note for p, note in own)}"
        for title, own in lists.items()
        if own
    ]
    if labels := [p.label for p in plays if p.label]:
        lines.append(f"opened as smoke: {labels.count('smoke')} of {len(labels)}")
    return "\n    ".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, default=SHIPPED_MODEL)
    parser.add_argument("--verifier", type=Path, default=SHIPPED_VERIFIER)
    parser.add_argument("--without", nargs="+", choices=WITHOUT, default=[])
    parser.add_argument("--only", nargs="+", choices=SETS, default=SETS, metavar="SET")
    options = parser.parse_args()
    trials = {"": RULES, **{f" without {part}": WITHOUT[part] for part in options.without}}
    play_case = partial(play_under_each, options.model, options.verifier, list(trials.values()))
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name in options.only:
            by_trial = zip(*pool.map(play_case, SETS[name](options.data)), strict=True)
            for title, plays in zip(trials, by_trial, strict=True):
                print(f"{name}{title}: {describe(plays)}", flush=True)


if __name__ == "__main__":
    main()
