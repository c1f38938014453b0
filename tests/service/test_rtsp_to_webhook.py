"""The main job, once through: a fire on an RTSP camera reaches a webhook."""

import io

import av
from standardwebhooks import Webhook

from tests.support.mediamtx import PASSWORDS
from tests.support.network import eventually
from tests.support.web import Web


def test_a_fire_reaches_a_webhook_signed_and_leaves_a_clip(service, publish, media):
    stream = publish(media / "calm.mp4", "locked")
    with Web() as receiver:
        channel = service.channel("webhook", url=receiver.url, events=["alert.opened"])
        camera = service.add(stream.url, "Yard", username="guard", password=PASSWORDS["guard"])
        service.await_state(camera, "online")
        assert service.get("alerts", camera_id=camera)["items"] == []
        stream.clip = media / "burning.mp4"
        call = eventually(lambda: receiver.calls)[0]
    alert = Webhook(channel["secret"]).verify(call.body, call.headers)["data"]
    assert (alert["camera_id"], alert["camera_name"], alert["label"]) == (camera, "Yard", "fire")

    # This ends the clip, which would otherwise record for ten seconds more.
    service.http.delete(f"/api/v1/cameras/{camera}").raise_for_status()
    with av.open(io.BytesIO(service.await_clip(alert["id"]))) as clip:
        assert len(list(clip.decode(video=0))) > 15
