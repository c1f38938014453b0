from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.cameras.address import Address
from plumewatch.errors import InputError

passwords = st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1, max_size=9)


@pytest.mark.parametrize(
    ("text", "url", "username", "password"),
    [
        ("rtsp://cam/a?b=1", "rtsp://cam/a?b=1", None, None),
        (" RTSP://cam:8554/Front door\n", "rtsp://cam:8554/Front%20door", None, None),
        ("rtsp://[::1]:554/a", "rtsp://[::1]:554/a", None, None),
        ("rtsp://admin:p@ss#w0rd&+@cam/a", "rtsp://cam/a", "admin", "p@ss#w0rd&+"),
        ("rtsp://admin:p%40ss%2F@cam/a", "rtsp://cam/a", "admin", "p@ss/"),
        ("rtsp://admin:100%sure%20@cam", "rtsp://cam", "admin", "100%sure%20"),
        ("rtsps://admin:@cam/a", "rtsps://cam/a", "admin", None),
    ],
)
def test_urls_as_people_paste_them(text, url, username, password):
    assert Address.parse(text) == Address(url, username, password)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("/etc/passwd", "must start with"),
        ("cam/secret", "must start with"),
        ("ftp://admin:secret@cam/a", "must start with"),
        ("concat:file:///secret", "must start with"),
        ("subfile,,start,0,end,0,,:file:///secret", "must start with"),
        ("pipe:0", "must start with"),
        ("rtsp://", "needs a host"),
        ("rtsp://admin:secret/a", "needs a host"),
        ("rtsp://cam:99999/secret", "needs a host"),
        ("rtsp://[secret]/a", "needs a host"),
        ("rtsp://admin:secret/1@cam/a", "'/'"),
        ("rtsp://admin:secret?@cam/a", r"'\?'"),
        ("rtsp://cam/secret#1", "'#'"),
        ("rtsp://admin:secret%ff@cam/a", "'%'"),
        ("rtsp://cam/secret\r\nCSeq: 1", "line break"),
        ("rtsp://admin:secret%0a@cam/a", "line break"),
        ("rtsp://:secret@cam/a", "needs a username"),
        ("rtsp://cam/a?password=***", "in place of its password"),
        (f"rtsp://admin:{'secret' * 21}@cam/a", "126 bytes"),
    ],
)
def test_a_refusal_names_its_cause_and_quotes_nothing(text, words):
    with pytest.raises(InputError, match=words) as refusal:
        Address.parse(text)
    assert "secret" not in str(refusal.value)


def test_two_different_passwords_are_refused():
    assert Address.parse("rtsp://a:x%40@cam", "a", "x@").password == "x@"
    with pytest.raises(InputError, match="differs"):
        Address.parse("rtsp://a:one@cam", "a", "two")


@given(passwords)
def test_any_password_is_encoded_once_and_never_shown(tail):
    password = f"Zq{tail}"
    address = Address.parse("rtsp://cam:554/a", "admin", password)
    parts = urlsplit(address.secret_url)
    assert (unquote(parts.password), parts.hostname, parts.path) == (password, "cam", "/a")
    assert "Zq" not in repr(address) + address.redact(f"{address.secret_url} {password}")


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://cam/user=admin&password=secret&channel=1",
        "rtsp://cam/user=admin_password=secret_channel=1",
        "rtsp://cam/live?usr=admin&PWD=secret",
        "rtsp://cam/live?token=secret",
        "rtsp://cam/live?loginuse=admin&loginpas=secret",
        "rtsp://cam/live?u=admin&p=secret",
    ],
)
def test_a_password_in_the_path_or_query_is_masked(url):
    address = Address.parse(url)
    assert address.secret_url == url
    assert "secret" not in address.public_url + address.redact(url)


def test_a_file_must_lie_inside_the_media_folder(tmp_path):
    media, outside = tmp_path / "media", tmp_path / "media-other.mp4"
    media.mkdir()
    inside = media / "a b.mp4"
    for path in (inside, outside):
        path.touch()
    (media / "link.mp4").symlink_to(outside)
    for url in (inside.as_uri(), f"file://{inside}", "file://a b.mp4"):
        assert Address.parse(url).file_in(media) == inside
    escapes = ["../media-other.mp4", "%2e%2e/media-other.mp4", outside, "link.mp4", "", "a%00"]
    for path in escapes:
        with pytest.raises(InputError, match="no file inside"):
            Address.parse(f"file://{path}").file_in(media)
    with pytest.raises(InputError, match="--media-dir"):
        Address.parse(inside.as_uri()).file_in(None)
