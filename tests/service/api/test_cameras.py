"""A camera's life, on a real worker."""


def test_a_camera_is_added_changed_and_removed(service):
    camera = service.add("file://calm.mp4", " Bay <b>1</b> ")
    path = f"cameras/{camera}"
    assert service.await_state(camera, "online")["name"] == "Bay <b>1</b>"
    assert service.patch(path, name="Bay")["state"] == "online"
    assert service.patch(path, paused=True)["state"] == "paused"
    assert service.http.get(f"/api/v1/{path}/snapshot.jpg").status_code == 503

    with service.events() as events:
        service.patch(path, paused=False, url="file://burning.mp4")
        events.next("alert.opened", camera_id=camera, camera_name="Bay")
    assert service.http.delete(f"/api/v1/{path}").status_code == 204
    for method in ("GET", "PATCH", "DELETE"):
        assert service.http.request(method, f"/api/v1/{path}", json={}).status_code == 404
    assert camera not in service.http.get("/metrics").text
