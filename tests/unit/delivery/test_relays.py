"""A siren's relay that reboots, dies, is shared, or is deleted while it sounds."""

import pytest

from plumewatch.delivery.senders import webhook as web
from plumewatch.errors import NotFoundError
from plumewatch.hub import channels
from tests.support.network import eventually
from tests.support.web import Web, begin


class Relay(Web):
    def __init__(self):
        super().__init__(self._switch)
        self.is_on, self.works = None, True
        self.urls = {"on_url": f"{self.url}/on", "off_url": f"{self.url}/off"}

    def _switch(self, request, _):
        self.is_on = request.path == "/on" if self.works else self.is_on
        return 200 if self.works else 503


@pytest.fixture
def relay(monkeypatch):
    for name in ("REPEAT_OFF_S", "REPEAT_ON_S"):
        monkeypatch.setattr(web, name, 0.1)
    monkeypatch.setattr(channels, "_FAULT_AFTER_S", 0)
    with Relay() as relay:
        yield relay


def test_an_idle_relay_that_dies_is_a_fault(site, relay):
    site.add("relay", **relay.urls)
    eventually(lambda: relay.is_on is False)
    relay.works = False
    assert "status 503" in eventually(site.channel_faults, 5)[0]
    relay.works = True
    eventually(lambda: not site.channel_faults())


def test_it_comes_on_again_after_a_reboot_and_after_an_undone_verdict(site, relay):
    site.add("relay", **relay.urls)
    site.alert("a")
    eventually(lambda: relay.is_on)
    relay.is_on = False
    eventually(lambda: relay.is_on, 5)
    site.resolve("a")
    eventually(lambda: not relay.is_on)
    site.alert("a")
    eventually(lambda: relay.is_on, 5)


def test_channels_that_share_a_relay_never_switch_each_others_alarm_off(site, relay):
    site.alert("a")
    site.add("relay", cameras=["yard"], **relay.urls)
    other = site.add("relay", cameras=["roof"], **relay.urls)
    eventually(lambda: len(relay.calls) >= 4)
    site.channels.delete(other, "test")
    eventually(lambda: len(relay.calls) >= 6)
    assert ({call.path for call in relay.calls}, site.channel_faults()) == ({"/on"}, [])


def test_sirens_that_share_only_their_off_url_neither_sound_nor_silence_each_other(site, relay):
    site.alert("a")
    site.add("relay", cameras=["yard"], **relay.urls)
    other = site.add("relay", cameras=["roof"], **relay.urls | {"on_url": f"{relay.url}/roof"})
    assert "test it later" in site.channels.test(other).message
    eventually(lambda: len(relay.calls) >= 2)
    assert {call.path for call in relay.calls} == {"/on"}
    site.resolve("a")
    eventually(lambda: relay.calls[-1].path == "/off")


def test_a_relay_that_asks_for_digest_never_sees_the_password(site):
    def answer(request, _):
        if request.headers.get("authorization", "").startswith("Digest"):
            return 200
        return begin(request, 401, www_authenticate='Digest realm="r", nonce="n"')

    with Web(answer) as relay:
        urls = {"on_url": f"{relay.url}/on", "off_url": f"{relay.url}/off"}
        site.add("relay", username="me", password="hush", **urls)
        eventually(lambda: len(relay.calls) >= 2)
    assert {call.headers.get("authorization", "")[:6] for call in relay.calls} == {"", "Digest"}


@pytest.mark.parametrize("how", ["deleted", "moved"])
def test_a_siren_that_is_left_behind_is_a_fault_until_it_is_off_even_after_a_restart(
    site, relay, how
):
    with Relay() as other:
        channel = site.add("relay", **relay.urls)
        site.alert("a")
        eventually(lambda: relay.is_on)
        relay.works = False
        if how == "deleted":
            site.channels.delete(channel, "test")
            with pytest.raises(NotFoundError):
                site.channels.get(channel)
        else:
            site.channels.change(channel, other.urls, "test")
            eventually(lambda: other.is_on)
        assert "cannot be switched off" in eventually(site.channel_faults)[0]
        site.channels.stop()
        site.start()
        assert site.channel_faults()
        assert len(site.channels) == (how == "moved")
        relay.works = True
        eventually(lambda: not site.channel_faults())
        assert (relay.is_on, [c for c in site.channels.all() if c.retired]) == (False, [])


def test_one_that_is_gone_for_good_can_be_given_up(site, relay):
    channel = site.add("relay", **relay.urls)
    site.alert("a")
    eventually(lambda: relay.is_on)
    relay.works = False
    site.channels.delete(channel, "test")
    eventually(site.channel_faults)
    (shown,) = site.channels.all()
    assert shown.retired
    site.channels.delete(shown.id, "test")
    assert (site.channel_faults(), site.channels.all()) == ([], [])


def test_one_that_was_never_switched_on_leaves_no_fault_behind(site, relay):
    relay.works = False
    channel = site.add("relay", **relay.urls)
    eventually(site.channel_faults)
    site.channels.delete(channel, "test")
    eventually(lambda: not site.channel_faults() and not site.channels._rows)
