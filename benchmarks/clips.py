"""Replay the clips, as they are and as worse cameras would show them.

python -m benchmarks.clips ../shared/data [--cues] [--model FILE] [--only SET ...]

`--cues` repeats it all with each cue switched off.
"""

import argparse
import hashlib
import math
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.clip_sets import Case, make_sets
from plumewatch.assets import SHIPPED_MODEL
from plumewatch.vision.boxes import Floats, Picture
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device
from plumewatch.watch.incidents import Change
from plumewatch.watch.rules import Rules
from plumewatch.worker.replay import Replay, openings

RULES = Rules()
WITHOUT = {
    "stirring": replace(RULES, flame_stir=1e-9, smoke_stir=1e-9, still_score=RULES.suspect_score),
    "the old view": replace(RULES, trail_s=1e9),
    "doubt": replace(RULES, doubtful_gain=1.0),
    "glints": replace(RULES, glint_interval_s=math.inf),
    "the second look": replace(RULES, small_side=0.0, glint_interval_s=math.inf),
}


class RememberingDetector(Detector):
    """Other rules mostly ask for the same looks, so each canvas is analysed once."""

    def __init__(self, model: Path) -> None:
        super().__init__(ModelFile.read(model), Device.CPU, cores=1)
        self.answers: dict[bytes, Floats] = {}

    def infer(self, canvases: Sequence[Picture]) -> Floats:
        keys = [hashlib.sha256(canvas.data).digest() for canvas in canvases]
        for key, canvas in zip(keys, canvases, strict=True):
            if key not in self.answers:
                self.answers[key] = super().infer([canvas])[0]
        return np.stack([self.answers[key] for key in keys])


@dataclass
class Played:
    """What a whole clip came to."""

    delays_s: list[float] = field(default_factory=list)
    """Of the alerts on its fire."""
    false_s: list[float] = field(default_factory=list)
    """When the others opened."""
    ended_s: list[float] = field(default_factory=list)
    looks: int = 0
    duration_s: float = 0.0


def play(case: Case, detector: Detector, rules: Rules) -> Played:
    replay, played = Replay(case.clip, detector, rules, case.policy), Played()
    for moment in replay:
        played.looks += 1
        for time_s, subject in openings(moment):
            if case.is_true(time_s, subject.box):
                played.delays_s.append(time_s - (case.onset_s or 0))
            else:
                played.false_s.append(time_s)
        played.ended_s += [moment.decided_s for f in moment.findings if f.change is Change.ENDED]
    played.duration_s = replay.duration_s
    return played


def play_under_each(model: Path, all_rules: Sequence[Rules], case: Case) -> list[Played]:
    detector = RememberingDetector(model)
    return [play(case, detector, rules) for rules in all_rules]


def describe(cases: Sequence[Case], plays: Sequence[Played]) -> str:
    by_name = {case.clip.stem: played for case, played in zip(cases, plays, strict=True)}
    fires = [case.clip.stem for case in cases if case.onset_s is not None]
    found = {name: by_name[name].delays_s[0] for name in fires if by_name[name].delays_s}
    lists = {
        "missed": [name for name in fires if name not in found],
        "false alert": [
            f"{name} at {p.false_s[0]:.0f} s" for name, p in by_name.items() if p.false_s
        ],
        "several alerts": [name for name, p in by_name.items() if len(p.delays_s) > 1],
        "ended": [f"{name} at {p.ended_s[0]:.0f} s" for name, p in by_name.items() if p.ended_s],
    }
    rate = sum(p.looks for p in plays) / sum(p.duration_s for p in plays)
    parts = [f"{len(cases)} clips, {rate:.2f} looks a second"]
    if found:
        delays_s = found.values()
        parts += [
            f"{len(found)} found, median {median(delays_s):.1f} s, most {max(delays_s):.1f} s"
        ]
    parts += [f"{title}: {', '.join(names)}" for title, names in lists.items() if names]
    return "; ".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, default=SHIPPED_MODEL)
    parser.add_argument("--cues", action="store_true")
    parser.add_argument("--only", nargs="+", metavar="SET", help="such as quiet, or 'shaken fire'")
    options = parser.parse_args()
    trials = {"": RULES} | {f" without {cue}": r for cue, r in WITHOUT.items() if options.cues}
    play_case = partial(play_under_each, options.model, list(trials.values()))
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name, cases in make_sets(options.data):
            if not options.only or name in options.only:
                by_trial = zip(*pool.map(play_case, cases), strict=True)
                for title, plays in zip(trials, by_trial, strict=True):
                    print(f"{name}{title}: {describe(cases, plays)}", flush=True)


if __name__ == "__main__":
    main()
