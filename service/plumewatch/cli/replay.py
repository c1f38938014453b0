"""The command `plumewatch replay`."""

import json
import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import TypeAdapter, ValidationError

from plumewatch.cameras.writing import VideoWriter
from plumewatch.cli.common import VIDEO_SUFFIXES, AsJson, for_each_file, new_file, with_settings
from plumewatch.errors import InputError, describe_invalid
from plumewatch.hub.schemas.cameras import Camera, NewCamera
from plumewatch.hub.settings import Settings
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.policy import Policy, Preset, Sensitivity
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.tamper import MESSAGES
from plumewatch.offline.annotation import write_annotated
from plumewatch.offline.replay import Replay
from plumewatch.offline.scoring import Onsets, Outcome, Scorecard, summarise
from plumewatch.vision.detector import ModelFile
from plumewatch.vision.devices import usable_cores
from plumewatch.vision.pictures import is_picture, read_frames
from plumewatch.worker.messages import Batching, WorkerConfig
from plumewatch.worker.verifier_files import VerifierFiles
from plumewatch.worker.worker import load_alarm_detector, load_verifier

log = logging.getLogger(__name__)

_REPEAT_S = 0.1


@with_settings("patrol_s", "model", "verifier", "verify", "device")
def replay(
    clips: Annotated[list[Path], typer.Argument(help="Recordings, or folders of them.")],
    preset: Annotated[
        Preset | None, typer.Option(help="The kind of camera.", show_default="site")
    ] = None,
    sensitivity: Annotated[Sensitivity | None, typer.Option(show_default="normal")] = None,
    camera: Annotated[
        Path | None,
        typer.Option(help="A camera's JSON, as the API has it, for its zones and the like."),
    ] = None,
    onsets: Annotated[
        Path | None,
        typer.Option(
            help="Score against this spreadsheet, with the columns file and onset_s, "
            "and x1, y1, x2 and y2 if it gives a fire's box."
        ),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(help="Write each recording here, annotated.", file_okay=False)
    ] = None,
    *,
    settings: Settings,
    as_json: AsJson = False,
) -> None:
    """Run recordings through the service's alarm logic, as fast as it goes."""
    policy = _read_policy(camera, preset=preset, sensitivity=sensitivity)
    truth = Onsets(onsets) if onsets else None
    model, patrol_s = ModelFile.read(settings.model), settings.patrol_s
    config = WorkerConfig(model, settings.device, batching=Batching(size=1))
    detector, outcomes = load_alarm_detector(config), []
    loaded = load_verifier(VerifierFiles.read(settings.verifier), detector, usable_cores())

    def handle(path: Path, name: Path) -> None:
        with _as_video(path) as video:
            play(path, video, name)

    def play(path: Path, video: Path, name: Path) -> None:
        onset_s, place = (truth.of(path), truth.place_of(path)) if truth else (None, None)
        played = Replay(video, detector, Rules(), policy, patrol_s, loaded.verifier, loaded.changes)
        moments = [m for m in played if save or m.findings]
        findings = [(m.decided_s, finding) for m in moments for finding in m.findings]
        outcome = Outcome.of(played.duration_s, onset_s, place, findings)
        print(_line(path, outcome, _alerts(findings), bool(truth), as_json), flush=True)
        for fault, time_s in played.picture_faults.items():
            log.warning("%s has a picture fault at %.1f s: %s", path, time_s, MESSAGES[fault])
        if save:
            write_annotated(video, new_file(save / name.parent, name.stem, ".mp4"), moments, policy)
        if played.defect:
            raise played.defect
        if onset_s is not None and onset_s >= played.duration_s:
            raise InputError(f"{path}: its onset, {onset_s:g} s, is after its end")
        outcomes.append(outcome)

    try:
        for_each_file(clips, VIDEO_SUFFIXES, handle)
    finally:
        if truth and outcomes:
            summary, unscored = summarise(outcomes), max(0, truth.rows - len(outcomes))
            figures = {"summary": asdict(summary) | {"rows_not_scored": unscored}}
            print(json.dumps(figures) if as_json else _describe(summary, unscored))


@contextmanager
def _as_video(path: Path) -> Iterator[Path]:
    """A recording as it is, and an animation as the video that a camera would have sent."""
    if not is_picture(path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="plumewatch-") as scratch:
        video = Path(scratch, "animation.mp4")
        with VideoWriter(video) as writer:
            for frame in read_frames(path):
                if frame.time_s is None:
                    # It could raise no alert, whatever burns in it.
                    raise InputError(f"{path} is a still picture: use `plumewatch detect`")
                # A frame that stays is repeated, or the stream would seem to have stalled.
                for step in range(max(1, round(frame.duration_s / _REPEAT_S))):
                    writer.write(frame.picture, frame.time_s + step * _REPEAT_S)
        yield video


def _read_policy(file: Path | None, **options: object) -> Policy:
    """The policy in a camera's JSON, under the options. Its other fields are passed over."""
    try:
        text = file.read_text("utf-8-sig") if file else "{}"
        fields = TypeAdapter(dict[str, Any]).validate_json(text)
        others = {*Camera.model_fields, *NewCamera.model_fields} - set(Policy.model_fields)
        own = {name: value for name, value in fields.items() if name not in others}
        given = {name: value for name, value in options.items() if value}
        return Policy.model_validate(own | given)
    except ValidationError as error:
        raise InputError(f"{file}: {describe_invalid(error.errors())}") from None
    except UnicodeError:
        raise InputError(f"{file} is not UTF-8 text") from None


def _alerts(findings: Sequence[tuple[float, Finding]]) -> list[dict[str, Any]]:
    """Each alert as it opened. As in the service, it is verified if the verifier ever agreed."""
    verified = {finding.alert_id for _, finding in findings if finding.verified}
    return [
        {
            "label": finding.subject.label,
            "opened_s": round(time_s, 3),
            "score": finding.subject.score,
            "box": finding.subject.box,
            "verified": finding.alert_id in verified,
        }
        for time_s, finding in findings
        if finding.change is Change.OPENED
    ]


def _line(
    path: Path, outcome: Outcome, alerts: Sequence[dict[str, Any]], scored: bool, as_json: bool
) -> str:
    delay_s = outcome.delay_s
    if as_json:
        line = {"source": str(path), "duration_s": round(outcome.duration_s, 3), "alerts": alerts}
        marks = {
            "onset_s": outcome.onset_s,
            "delay_s": None if delay_s is None else round(delay_s, 3),
            "false_alerts": outcome.false_alerts,
            "further_alerts": outcome.further_alerts,
        }
        return json.dumps(line | marks if scored else line)
    listed = ", ".join(f"{a['label']} at {a['opened_s']:.1f} s ({a['score']:.2f})" for a in alerts)
    notes = [listed or "no alert"]
    if scored and outcome.onset_s is not None:
        notes.append("MISSED" if delay_s is None else f"found after {delay_s:.1f} s")
    if outcome.further_alerts:
        notes.append(f"{outcome.further_alerts} FURTHER")
    if scored and outcome.false_alerts:
        notes.append(f"{outcome.false_alerts} FALSE")
    return f"{path} ({outcome.duration_s:.1f} s): {'; '.join(notes)}"


def _describe(summary: Scorecard, unscored: int) -> str:
    found = f"Fires found: {summary.fires_found} of {summary.fires}"
    if summary.median_delay_s is not None:
        found += f", after a median of {summary.median_delay_s:.1f} s"
        found += f" and {summary.longest_delay_s:.1f} s at most"
    if summary.further_alerts:
        found += f"\nFurther alerts during a fire, which may be false: {summary.further_alerts}"
    false = f"False alerts: {summary.false_alerts} in {summary.quiet_hours:.3g} quiet camera-hours"
    if summary.false_alerts_per_hour_95:
        low, high = summary.false_alerts_per_hour_95
        false += f", or {summary.false_alerts_per_hour:.2f} an hour"
        false += f" (95% interval {low:.2f} to {high:.2f})"
    left = f"\nNot scored: {unscored} rows, whose recordings were not given or could not be read"
    return f"{found}\n{false}{left if unscored else ''}"
