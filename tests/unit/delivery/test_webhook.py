"""How a webhook logs in."""

import base64

from tests.support.web import Web, begin


def test_a_webhooks_login_is_sent_unasked(site):
    right = f"Basic {base64.b64encode(b'me:hush').decode()}"
    with Web(lambda request, _: 200 if request.headers["authorization"] == right else 403) as web:
        channel = site.add("webhook", url=web.url, username="me", password="hush")
        assert (site.channels.test(channel).ok, len(web.calls)) == (True, 1)


def test_a_receiver_that_asks_for_digest_gets_only_that_from_then_on(site):
    def answer(request, _):
        if request.headers["authorization"].startswith('Digest username="me"'):
            return 200
        return begin(request, 401, www_authenticate='Digest realm="r", nonce="n"')

    with Web(answer) as web:
        channel = site.add("webhook", url=web.url, username="me", password="hush")
        assert [site.channels.test(channel).ok for _ in range(2)] == [True, True]
    schemes = [call.headers["authorization"].split()[0] for call in web.calls]
    assert sorted(schemes) == ["Basic", "Digest", "Digest"]
