import io
import struct
import zlib

import pytest
from PIL import Image

from plumewatch.vision.pictures import decode_picture, encode_jpeg
from tests.support.footage import yard_pictures


def png_claiming(width, height):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"")) + chunk(b"IEND", b"")


def test_a_picture_as_the_body_or_in_a_form(service, detector, fire_picture):
    jpeg = encode_jpeg(fire_picture)
    expected = detector.detect(decode_picture(jpeg, "fire"))
    for upload in ({"content": jpeg}, {"files": {"file": jpeg}}):
        found = service.http.post("/api/v1/detect", **upload).json()["detections"]
        assert [d["label"] for d in found] == [d.label for d in expected] != []
        assert found[0]["box"] == pytest.approx(expected[0].box, abs=1e-3)
    assert service.http.post("/api/v1/detect?min_score=1", content=jpeg).json()["detections"] == []


def test_bad_pictures_are_refused_with_their_cause(service, fire_picture):
    jpeg = encode_jpeg(fire_picture)
    for content, status, words in [
        (b"", 422, "empty"),
        (b"hello", 422, "not a JPEG"),
        (jpeg[: len(jpeg) // 2], 422, "damaged"),
        (png_claiming(20_000, 20_000), 422, "64,000,000 pixels"),
        (bytes(25_000_001), 413, "Too Large"),
    ]:
        reply = service.http.post("/api/v1/detect", content=content)
        assert (reply.status_code, words in reply.text) == (status, True), reply.text
    assert service.http.post("/api/v1/cameras", content=bytes(64_001)).status_code == 413


def test_a_fire_in_an_animations_last_frame_is_found(service, fire_picture):
    calm, burning = Image.fromarray(yard_pictures(0, 1)[0]), Image.fromarray(fire_picture)
    calm.save(file := io.BytesIO(), "WEBP", save_all=True, append_images=[burning], method=0)
    found = service.http.post("/api/v1/detect", content=file.getvalue()).json()["detections"]
    assert {(each["label"], each["frame"]) for each in found} == {("fire", 2), ("smoke", 2)}
    assert found[0]["verified"] > 0.5
