"""The wording of the messages that people get."""

import re
from collections.abc import Mapping
from statistics import fmean
from typing import Any
from urllib.parse import urlsplit

from plumewatch.delivery.events import TEST, Event

_HEADINGS = {
    "alert.opened": "{LABEL} at {camera}",
    "alert.escalated": "{LABEL} is spreading at {camera}",
    "alert.reminder": "{LABEL} at {camera} is still not attended to",
    "alert.updated": "The {label} alert at {camera} is {state}",
    "alert.resolved": "The {label} alert at {camera} is over",
    "camera.fault": "Camera {camera} has a fault",
    "camera.recovered": "Camera {camera} has recovered",
    "camera.muted": "Camera {camera} is muted",
    "camera.unmuted": "Camera {camera} is no longer muted",
    "service.fault": "Plumewatch has a fault",
    "service.recovered": "Plumewatch has recovered",
    "scene.scanned": "Plumewatch scanned {scene}",
    "scene.failed": "Plumewatch could not scan {scene}",
    TEST: "Plumewatch: a test",
}
_BY_REASON = {
    ("camera.muted", "pause"): "Camera {camera} is paused",
    ("camera.unmuted", "pause"): "Camera {camera} is no longer paused",
    ("camera.unmuted", "snooze"): "Camera {camera} is no longer snoozed",
    ("camera.unmuted", "schedule"): "Camera {camera} no longer has a schedule",
    ("camera.muted", "schedule"): "Camera {camera} is muted outside its schedule",
    ("camera.muted", "labels"): "Camera {camera} looks for less than before",
    ("camera.unmuted", "labels"): "Camera {camera} looks for more than before",
    ("camera.muted", "deleted"): "Camera {camera} was deleted",
    ("service.fault", "downtime"): "Plumewatch was not watching for a while",
    ("service.recovered", "downtime"): "Plumewatch is running again",
}
# These end an alert without anybody having seen the fire go out.
_UNSEEN_ENDS = {
    "camera_changed": "Its camera was moved, given another address, or told to ignore that place.",
    "camera_deleted": "Its camera was deleted.",
}
_MOST_PLUMES = 5


def compose(event: Event, link: str, *, is_late: bool) -> tuple[str, str]:
    """An event's title and body. `is_late` marks an alarm whose alert has been closed since."""
    data, title = event.data, _title(event)
    lines = [f"{title}."]
    if data.get("drill"):
        lines.append("This is a drill with a sample fire. Nothing burns.")
    if is_late:
        lines.append("This message is late, and the alert has been closed since.")
    if event.is_alert:
        is_local = urlsplit(link).hostname in ("127.0.0.1", "::1", "localhost")
        lines += [*_alert_lines(event), f"On the server itself: {link}" if is_local else link]
    else:
        details = _plume_lines(data) if event.type == "scene.scanned" else [_message(data)]
        by = f"By {_inert(data['by'])}." if data.get("by") else ""
        lines += [*details, by, f"At {_utc(event.time)}."]
    return title, "\n".join(filter(None, lines))


def _title(event: Event) -> str:
    data = event.data
    heading = _BY_REASON.get((event.type, data.get("reason", "")), _HEADINGS[event.kind])
    if (event.type, data.get("message")) == ("camera.recovered", "the camera was deleted"):
        heading = "Camera {camera} was deleted while it had a fault"
    elif _is_unseen_end(event):
        heading = "The {label} alert at {camera} was closed, but the fire may still burn"
    label = data.get("label", "")
    title = heading.format(
        LABEL=label.upper(),
        label=label,
        camera=_inert(data.get("camera_name", "")),
        state=data.get("state"),
        scene=_inert(data.get("path", "")),
    )
    return f"DRILL: {title}" if data.get("drill") else title


def _is_unseen_end(event: Event) -> bool:
    """Whether it ends a real alert whose fire nobody has seen go out."""
    unseen = event.data.get("resolution") in _UNSEEN_ENDS
    return unseen and event.kind == "alert.resolved" and not event.data.get("drill")


def _alert_lines(event: Event) -> list[str]:
    data = event.data
    lines = [f"Score {data['score']:.2f}."] if event.is_alarm else []
    if _is_unseen_end(event):
        lines += [_UNSEEN_ENDS[data["resolution"]], "Nobody has seen it go out: go and look."]
    began, now = _utc(data["opened_at"]), _utc(event.time)
    if began == now:
        return [*lines, f"At {now}."]
    # One that was muted, or wrongly dismissed, is announced long after it began.
    if event.kind == "alert.opened":
        return [*lines, f"It began at {began}."]
    return [*lines, f"At {now}. It began at {began}."]


def _message(data: Mapping[str, Any]) -> str:
    """An event's message as a sentence."""
    text = _inert(data.get("message", "")).rstrip(".")
    return text and f"{text[0].upper()}{text[1:]}."


def _utc(time: str) -> str:
    return f"{time[:19].replace('T', ' ')} UTC"


def _plume_lines(scene: Mapping[str, Any]) -> list[str]:
    sensed = (scene["sensing_time"] or "")[:16].replace("T", " ")
    lines = [f"It shows {scene['message']}{f', as seen at {sensed} UTC' if sensed else ''}."]
    for plume in scene["plumes"][:_MOST_PLUMES]:
        where = ""
        if geometry := plume["geometry"]:
            rings = geometry["coordinates"]
            ring = rings[0] if geometry["type"] == "Polygon" else rings[0][0]
            longitude, latitude = map(fmean, zip(*ring[:-1], strict=True))
            where = f" around latitude {latitude:.4f}, longitude {longitude:.4f}"
        lines.append(f"Score {plume['properties']['score']:.2f}{where}.")
    return [*lines, *scene["notes"]]


def _inert(text: str) -> str:
    """The text with zero-width spaces, so that a name such as @everyone calls nobody."""
    return re.sub(r"(?<=[@<])", "\u200b", text)
