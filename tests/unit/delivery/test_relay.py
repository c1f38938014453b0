"""A siren's relay that reboots, dies, is shared, or is deleted while it sounds."""

import pytest
from sqlalchemy import select

from plumewatch.errors import NotFoundError
from plumewatch.store.tables import ChannelRow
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
def relay():
    with Relay() as relay:
        yield relay


def sound(site, relay):
    """Add a channel for the relay, and an alert that switches it on."""
    channel = site.add("relay", **relay.urls)
    site.alert("a")
    site.run()
    assert relay.is_on
    return channel


def test_an_idle_relay_is_called_every_30_s_so_one_that_dies_is_a_fault(site, relay):
    site.add("relay", **relay.urls)
    site.run(29)
    assert [call.path for call in relay.calls] == ["/off"]
    relay.works = False
    site.run(11)
    assert "status 503" in site.channel_faults()[0]
    relay.works = True
    site.run(3)
    assert not site.channel_faults()


def test_it_comes_on_again_after_a_reboot_and_after_an_undone_verdict(site, relay):
    sound(site, relay)
    relay.is_on = False
    site.run(10)
    assert relay.is_on
    for change, is_on in ((site.resolve, False), (site.alert, True)):
        change("a")
        site.run()
        assert relay.is_on == is_on


def test_channels_that_share_a_relay_never_switch_each_others_alarm_off(site, relay):
    site.alert("a")
    site.add("relay", cameras=["yard"], **relay.urls)
    other = site.add("relay", cameras=["roof"], **relay.urls)
    site.run(10)
    site.channels.delete(other, "test")
    site.run(30)
    assert ({call.path for call in relay.calls}, site.channel_faults()) == ({"/on"}, [])


def test_sirens_that_share_only_their_off_url_neither_sound_nor_silence_each_other(site, relay):
    site.alert("a")
    site.add("relay", cameras=["yard"], **relay.urls)
    other = site.add("relay", cameras=["roof"], **relay.urls | {"on_url": f"{relay.url}/roof"})
    assert "test it later" in site.channels.test(other).message
    site.run(30)
    assert {call.path for call in relay.calls} == {"/on"}
    site.resolve("a")
    site.run()
    assert relay.calls[-1].path == "/off"


def test_a_relay_that_asks_for_digest_never_sees_the_password(site):
    def answer(request, _):
        if request.headers.get("authorization", "").startswith("Digest"):
            return 200
        return begin(request, 401, www_authenticate='Digest realm="r", nonce="n"')

    with Web(answer) as relay:
        urls = {"on_url": f"{relay.url}/on", "off_url": f"{relay.url}/off"}
        site.add("relay", username="me", password="hush", **urls)
        site.run(30)
    assert {call.headers.get("authorization", "")[:6] for call in relay.calls} == {"", "Digest"}


@pytest.mark.parametrize("how", ["deleted", "moved"])
def test_a_siren_that_is_left_behind_is_a_fault_until_it_is_off_even_after_a_restart(
    site, relay, how
):
    with Relay() as other:
        channel = sound(site, relay)
        relay.works = False
        if how == "deleted":
            site.channels.delete(channel, "test")
            with pytest.raises(NotFoundError):
                site.channels.get(channel)
        else:
            site.channels.change(channel, other.urls, "test")
        site.run(10)
        assert "cannot be switched off" in site.channel_faults()[0]
        site.restart()
        site.run()
        assert site.channel_faults()
        assert len(site.channels) == bool(other.is_on) == (how == "moved")
        relay.works = True
        site.run(3)
    assert (site.channel_faults(), relay.is_on) == ([], False)
    assert not any(channel.retired for channel in site.channels.all())


def test_one_that_is_gone_for_good_can_be_given_up(site, relay):
    channel = sound(site, relay)
    relay.works = False
    site.channels.delete(channel, "test")
    site.run(10)
    (shown,) = site.channels.all()
    assert (shown.retired, len(site.channel_faults())) == (True, 1)
    site.channels.delete(shown.id, "test")
    assert (site.channel_faults(), site.channels.all()) == ([], [])


def test_one_that_was_never_switched_on_leaves_nothing_behind(site, relay):
    relay.works = False
    channel = site.add("relay", **relay.urls)
    site.run(10)
    assert site.channel_faults()
    site.channels.delete(channel, "test")
    site.run(10)
    assert not site.channel_faults()
    site.restart()
    with site.journal.read() as session:
        assert not session.scalars(select(ChannelRow)).all()
