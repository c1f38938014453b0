"""What can be wrong with a camera's picture, and what to do about it."""

from enum import StrEnum


class TamperKind(StrEnum):
    """A fault of a camera's picture. `Memory` stores these by position, so add at the end."""

    FROZEN = "frozen"
    COVERED = "covered"
    TOO_DARK = "too_dark"
    TOO_BRIGHT = "too_bright"
    OUT_OF_FOCUS = "out_of_focus"
    TURNED_AWAY = "turned_away"
    PLACEHOLDER = "placeholder"
    PARTLY_COVERED = "partly_covered"
    MOVING = "moving"


MESSAGES = {
    TamperKind.FROZEN: "its picture no longer changes; restart the camera or its recorder",
    TamperKind.COVERED: "its picture shows next to nothing; the lens may be covered or fogged",
    TamperKind.TOO_DARK: "its picture is black; check its infrared lamp, the lighting and the lens",
    TamperKind.TOO_BRIGHT: "its picture is white; check its exposure, and for a light aimed at it",
    TamperKind.OUT_OF_FOCUS: "its picture is blurred; clean the lens, and focus it",
    TamperKind.TURNED_AWAY: "it shows another view; turn it back, or accept the new view",
    TamperKind.PLACEHOLDER: "it shows a card such as NO VIDEO; check that camera of the recorder",
    TamperKind.PARTLY_COVERED: "much of its picture is blank; clear the lens, or accept the view",
    TamperKind.MOVING: "its view keeps moving; stop its tour or its tracking, or fix its mount",
}
