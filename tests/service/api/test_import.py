"""A spreadsheet's passwords, tried on real cameras."""

from tests.support.mediamtx import PASSWORDS
from tests.support.network import free_port
from tests.support.web import Web, begin


def test_a_wrong_password_is_tried_on_one_camera_alone(service, publish, media):
    good = publish(media / "calm.mp4", "locked").url
    with Web(lambda request, _: begin(request, 401, WWW_Authenticate="Basic")) as cameras:
        rows = [f"Off,rtsp://127.0.0.1:{free_port()}/,admin,typo"]
        rows += [f"Camera {n},{cameras.url}/{n},admin,typo" for n in range(5)]
        rows += [f"Good,{good},guard,{PASSWORDS['guard']}"]
        sheet = "\n".join(["name,url,username,password", *rows])
        reply = service.http.post("/api/v1/cameras/import", content=sheet)
    got = [(row["line"], row["result"]) for row in reply.json()["rows"]]
    assert got == [*((line, "refused") for line in range(2, 8)), (8, "added")]
    assert {call.path for call in cameras.calls} == {"/0"}
