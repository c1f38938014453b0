"""Zones to exclude, suggested by verdicts that keep coming in one place."""

from collections.abc import Sequence

from plumewatch.hub.schemas.alerts import Alert
from plumewatch.hub.schemas.cameras import SuggestedZone
from plumewatch.judgement.dismissals import BLINDING_SHARE
from plumewatch.judgement.policy import Policy
from plumewatch.judgement.tracks import same_thing
from plumewatch.judgement.zones import Zones
from plumewatch.vision.boxes import Box, box_area, enclosing, overlap, widened

_LEAST_VERDICTS = 3
_SAME_PLACE_OVERLAP = 0.5
_MARGIN = 0.01


def suggest_zones(judged: Sequence[Alert], policy: Policy) -> list[SuggestedZone]:
    """Rectangles around repeated `false` and `harmless` alerts, but not where a fire was `real`."""
    zones = Zones(policy.include, policy.exclude)
    places: list[list[Alert]] = []
    for alert in sorted(judged, key=lambda alert: box_area(alert.box)):
        is_blinding = box_area(alert.box) > BLINDING_SHARE
        if alert.verdict == "real" or is_blinding or not zones.watches(alert.box):
            continue
        own = (p for p in places if _is_alike(p[0].box, alert.box))
        if place := next(own, None):
            place.append(alert)
        else:
            places.append([alert])
    suggestions, fires = [], [alert.box for alert in judged if alert.verdict == "real"]
    for place in sorted(places, key=len, reverse=True):
        box = widened(enclosing([alert.box for alert in place]), _MARGIN)
        burnt = any(overlap(fire, box) >= _SAME_PLACE_OVERLAP for fire in fires)
        if len(place) >= _LEAST_VERDICTS and box_area(box) <= BLINDING_SHARE and not burnt:
            x1, y1, x2, y2 = (round(value, 4) for value in box)
            polygon = ((x1, y1), (x2, y1), (x2, y2), (x1, y2))
            suggestions.append(SuggestedZone(polygon=polygon, alert_ids=[a.id for a in place]))
    return suggestions


def _is_alike(a: Box, b: Box) -> bool:
    """Whether two boxes have one place and size: a large one must not stretch a lamp's zone."""
    return overlap(a, b) >= _SAME_PLACE_OVERLAP and same_thing(a, b)
