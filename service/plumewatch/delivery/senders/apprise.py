"""Messages for people, through Apprise."""

import contextlib
import logging
import re
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import apprise
from apprise import NotifyType
from apprise.attachment.memory import AttachMemory
from pydantic import Field

from plumewatch.delivery.events import TIMEOUT_S, Event
from plumewatch.delivery.fields import Url
from plumewatch.delivery.senders.base import Context, Sender, SenderSettings, Undelivered
from plumewatch.delivery.senders.wording import compose
from plumewatch.errors import InputError
from plumewatch.net import check_host
from plumewatch.net.deadlines import Deadline, has_passed

# Apprise's failures become the channel's last result, with the secrets taken out.
logging.getLogger("apprise").propagate = False

# Each service's name for "wake somebody", best first. Pushover's `emergency` repeats until it is
# answered there, which Plumewatch's own reminders already do.
_URGENT = ("max", "critical", "urgent", "high")


def load_service(url: str, *, urgent: bool = False) -> Any:
    """The Apprise plugin for a URL, or else an `InputError` that does not quote the URL."""
    # With a time limit of its own, Apprise would send from a pool that all channels share.
    asset = apprise.AppriseAsset(
        app_id="Plumewatch", app_desc="Plumewatch", async_mode=False, service_timeout=0
    )
    service = apprise.Apprise.instantiate(url, asset=asset)
    if service is None or not service.enabled:
        raise InputError("Apprise cannot use this URL; see its page for the service")
    # Apprise fails the whole if one target fails, and each retry would reach the others again.
    if len(service) > 1 or re.search(r"[,\s]\w+://", url):
        raise InputError("a channel takes one URL with one recipient: add a channel for each")
    for name in ("host", "smtp_host"):
        check_host(str(getattr(service, name, "")))
    if not urgent:
        return service
    choices: Any = service.template_args.get("priority", {}).get("values", ())
    choices = choices.values() if isinstance(choices, dict) else choices
    names = [str(name).lower() for name in choices]
    priority = next((f"priority={name}" for name in _URGENT if name in names), None)
    extra = "+X-Priority=1&+Importance=high" if _is_mail(url) else priority
    # A priority that the user wrote into the URL stays.
    if not extra or "priority=" in url.lower():
        return service
    urgent_url = f"{url}{'&' if '?' in url else '?'}{extra}"
    return apprise.Apprise.instantiate(urgent_url, asset=asset) or service


class AppriseSettings(SenderSettings):
    """A channel to people: mail, Telegram, Slack, ntfy or any other service of Apprise's."""

    kind: Literal["apprise"]
    url: Url = Field(repr=False)

    def make_sender(self, context: Context) -> "AppriseSender":
        return AppriseSender(self, context)

    def origins(self) -> list[str]:
        # Some of Apprise's hosts are tokens.
        return [f"{self.url.partition('://')[0].lower()}://"]

    def check(self, others: Sequence[SenderSettings]) -> None:
        load_service(self.url)

    def accepts(self, event: Event) -> bool:
        # A downtime is over by the time that it is reported, so people need only its fault.
        ends_downtime = (event.type, event.data.get("reason")) == ("service.recovered", "downtime")
        return super().accepts(event) and not (ends_downtime and "service.fault" in self.events)


class AppriseSender(Sender):
    """Sends each event as a message in words, and an alarm with its picture if it can."""

    # Room for an alarm with its picture, and then for the same without.
    limit_s = 2 * TIMEOUT_S

    def __init__(self, settings: AppriseSettings, context: Context) -> None:
        self._url, self._context = settings.url, context
        # Despite its name, Apprise takes this for the seconds between two requests.
        self.gap_s = load_service(self._url).request_rate_per_sec
        self._failed_once: set[str] = set()
        """The ids of alarms that did not get through with their picture."""

    def send(self, event: Event) -> None:
        site = self._context.site
        is_late = event.is_alarm and event.subject not in self._context.unresolved_ids()
        title, body = compose(event, site.link(event.subject), is_late=is_late)
        urgent = event.is_alarm and not is_late and event.data["sirens"]
        kind = NotifyType.WARNING if event.type.endswith(".fault") else NotifyType.INFO
        message = {"title": title, "notify_type": NotifyType.FAILURE if urgent else kind}
        notify = partial(self._notify, urgent=urgent, **message)
        picture = site.snapshot_jpeg(event.subject) if event.is_alarm else None
        if picture is None:
            return notify(body=body)
        try:
            with Deadline(TIMEOUT_S) as with_picture:
                notify(body=body, attach=_attachment(picture))
        except Undelivered:
            # Most failures pass, and the retry comes within a second.
            is_first = event.id not in self._failed_once
            if is_first and not with_picture.passed:
                self._failed_once.add(event.id)
                raise
            # A service that takes no picture, or none this large, must still bring the alarm.
            notify(body=body)
            # It works now, so the picture may never have been the cause. But a chat may post the
            # text each time before it refuses the picture. A mail is taken whole or not at all.
            if is_first or _is_mail(self._url):
                caption = f"{body}\nThis is its picture."
                with contextlib.suppress(Undelivered):
                    notify(body=caption, attach=_attachment(picture), urgent=False)
        return self._failed_once.discard(event.id)

    def _notify(self, *, urgent: bool, **message: Any) -> None:
        """Send one message. A failure gives Apprise's reason, without any part of the URL."""
        # A new plugin, since several messages may be under way, and a used one would sleep first.
        service = load_service(self._url, urgent=urgent)
        warnings: list[str] = []
        taken = apprise.Apprise(service).notify(
            body_format=apprise.NotifyFormat.TEXT,
            log_callback=lambda entry, _: warnings.append(entry.message),
            log_level=logging.WARNING,
            **message,
        )
        # An HTTP reply that was cut short can look whole. A mail server's answer cannot.
        if has_passed() and not (taken and _is_mail(self._url)):
            raise Undelivered("the service did not answer in time")
        if taken:
            return
        cause = warnings[0] if warnings else "the service did not take the message"
        secrets = re.findall(r"[^:/@?&=]{4,}", self._url.partition("://")[2])
        for secret in sorted(secrets, key=len, reverse=True):
            cause = cause.replace(secret, "***")
        raise Undelivered(cause[:300])


def _attachment(jpeg: bytes) -> AttachMemory:
    return AttachMemory(content=jpeg, name="snapshot.jpg", mimetype="image/jpeg")


def _is_mail(url: str) -> bool:
    return url.lower().startswith("mailto")
