"""`plumewatch replay`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from plumewatch.cli.common import VIDEO_SUFFIXES, AsJson, DeviceChoice, Model, for_each_file
from plumewatch.hub.settings import Settings
from plumewatch.vision.detector import ModelFile
from plumewatch.watch.rules import Rules
from plumewatch.watch.subjects import Subject
from plumewatch.worker import replay as engine
from plumewatch.worker.messages import Batching, WorkerConfig
from plumewatch.worker.worker import load_alarm_detector


class Preset(StrEnum):
    SITE = "site"


_RULES = {Preset.SITE: Rules()}


def replay(
    clips: Annotated[list[Path], typer.Argument(help="Recordings, or folders of them.")],
    preset: Annotated[Preset, typer.Option(help="The kind of camera.")] = Preset.SITE,
    model: Model = Settings.model,
    device: DeviceChoice = Settings.device,
    as_json: AsJson = False,
) -> None:
    """Run recordings through the service's alarm logic, as fast as it goes."""
    config = WorkerConfig(ModelFile.read(model), device, batching=Batching(size=1))
    detector = load_alarm_detector(config)

    def handle(path: Path, _: Path) -> None:
        result = engine.replay(path, detector, _RULES[preset])
        alerts = [_describe(time_s, subject) for time_s, subject in result.opened]
        if as_json:
            duration_s = round(result.duration_s, 3)
            line = json.dumps({"source": str(path), "duration_s": duration_s, "alerts": alerts})
        else:
            told = [f"{a['label']} at {a['opened_s']:.1f} s ({a['score']:.2f})" for a in alerts]
            line = f"{path} ({result.duration_s:.1f} s): {', '.join(told) or 'no alert'}"
        print(line, flush=True)
        if result.defect:
            raise result.defect

    for_each_file(clips, VIDEO_SUFFIXES, handle)


def _describe(time_s: float, subject: Subject) -> dict[str, Any]:
    opened_s = round(time_s, 3)
    return {
        "label": subject.label,
        "opened_s": opened_s,
        "score": subject.score,
        "box": subject.box,
    }
