"""A real cluster. `make test-cluster` runs these, as root, and prints the times."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise

from tests.e2e.cluster_on_ray.site import ADDRESS, check_sealed, homes, start_head, within
from tests.support.network import eventually
from tests.support.service import Service, run

PROMISED_S, PATIENCE_S = 30, 150


def states(hub):
    return {node["name"]: node["state"] for node in hub.get("nodes")["items"]}


def all_on(hub, node, count):
    return lambda: list(homes(hub).values()) == [node] * count


def test_no_failure_leaves_a_camera_blind_loses_an_event_or_repeats_an_alert(site):
    nodes = {name: site.node(name) for name in ("east", "west")}
    url = site.postgres.new_database()
    first, second = (site.hub(name, PLUMEWATCH_DATABASE_URL=url) for name in ("first", "second"))
    site.stack.enter_context(first)
    subscriber, standby = site.subscribe(), ThreadPoolExecutor().submit(second.start, 1000)
    site.stack.callback(lambda: second.process.kill())
    within(PATIENCE_S, "the cluster is up", lambda: [*states(first).values()] == ["ready"] * 2)
    fire = site.camera(first, "fire", "burning.mp4")
    _, gone = site.camera(first, "road"), site.camera(first, "lane")
    eventually(lambda: len(homes(first)) == 3 and subscriber.of("alert.opened"))
    assert set(homes(first).values()) == set(nodes)
    alert = subscriber.of("alert.opened")[0]["data"]["id"]
    eventually(lambda: first.http.get(f"/api/v1/alerts/{alert}/clip.mp4").status_code == 200)
    assert first.http.get(f"/api/v1/cameras/{fire.id}/snapshot.jpg").status_code == 200

    dead = homes(first)["fire"]
    assert subscriber.of("alert.opened", node=dead)
    (other,) = set(nodes) - {dead}
    nodes[dead].kill()
    within(PROMISED_S, "a node is killed", all_on(first, other, 3))
    assert f"node {dead}" in subscriber.of("service.fault", reason="worker")[0]["data"]["message"]
    nodes[dead].start()
    within(PATIENCE_S, "it is back", lambda: states(first) == dict.fromkeys(nodes, "ready"))

    nodes[other].plug(is_in=False)
    within(PROMISED_S, "a node is cut off", all_on(first, dead, 3))
    nodes[other].plug(is_in=True)

    def has_returned():
        # Ray ends a node that it has given up, and systemd or Kubernetes would start it again.
        if not nodes[other].is_running:
            nodes[other].start()
        return states(first) == dict.fromkeys(nodes, "ready") and not first.get("stats")["faults"]

    within(PATIENCE_S, "it is let back", has_returned)

    first.http.delete(f"/api/v1/cameras/{gone.id}").raise_for_status()
    later = site.camera(first, "later", "calm.mp4")
    eventually(lambda: "later" in homes(first))
    site.postgres.stop()
    try:
        later.clip = site.media / "burning.mp4"
        eventually(lambda: subscriber.of("alert.opened", camera_id=later.id))
        assert subscriber.of("alert.opened", camera_id=later.id)[0]["stored"] is False
        with first.events() as newcomer:
            newcomer.next("alert.opened", id=alert)
    finally:
        site.postgres.start()
    within(
        PROMISED_S,
        "the database is back",
        lambda: subscriber.of("service.recovered", reason="store"),
    )
    assert not standby.done()

    assert "Traceback" not in first.log()
    first.process.kill()
    within(PROMISED_S, "the hub is killed", lambda: standby.done() and len(homes(second)) == 3)

    # A frozen hub's workers live on, and hold the nodes' cores.
    standby = ThreadPoolExecutor().submit(first.start, 1000)
    eventually(lambda: "On standby" in first.log())
    second.process.send_signal(signal.SIGSTOP)
    within(PROMISED_S, "the hub is frozen", lambda: standby.done() and len(homes(first)) == 3)
    second.process.send_signal(signal.SIGCONT)
    eventually(lambda: second.log().count("On standby") == 2)

    # Long enough for either fire to alert again, if it were going to.
    time.sleep(12)
    first.patch(f"alerts/{alert}", state="acknowledged")
    eventually(lambda: subscriber.of("alert.updated", state="acknowledged"))
    seen = list(subscriber.seen)
    with first.events(since=0) as events:
        events.next("stats")
    log = events.stored()
    numbered = [event for event in seen if "seq" in event]
    assert numbered == log[: len(numbered)]
    facts = [(event["type"], event["time"], event["data"]) for event in log]
    assert all(facts.count((event["type"], event["time"], event["data"])) == 1 for event in seen)
    alerts = {(a["camera_id"], a["state"]) for a in first.get("alerts")["items"]}
    assert alerts == {(fire.id, "acknowledged"), (later.id, "open")}
    assert len(events.of("alert.opened")) == 2
    assert first.http.get(f"/api/v1/alerts/{alert}/snapshot.jpg").status_code == 200
    assert not any(word in hub.log() for word in ("Traceback", "p@ss") for hub in (first, second))


def test_labels_capacity_draining_and_losing_ray_with_sqlite_and_tls(tls, site):
    north = site.node("north", "site=north")
    options = ["--ray", ADDRESS, "--port", 0, "--data-dir", site.folder / "refused"]
    assert "refuses the token" in run("serve", *options, RAY_AUTH_TOKEN="0" * 64).stderr
    hub, subscriber = (
        site.stack.enter_context(site.hub("hub", "--worker-cameras", 3)),
        site.subscribe(),
    )
    client = ["--url", hub.url]
    within(PATIENCE_S, "the cluster is up", lambda: states(hub) == {"north": "ready"})
    cameras = {"tied": site.camera(hub, "tied", node_label="site=north")}
    cameras |= {"fire": site.camera(hub, "fire", "burning.mp4")}
    cameras |= {name: site.camera(hub, name) for name in ("quiet", "extra")}
    eventually(lambda: len(homes(hub)) == 3 and subscriber.of("alert.opened"))
    eventually(lambda: subscriber.of("camera.fault", reason="no_worker", camera_name="extra"))

    south = site.node("south")
    within(
        PATIENCE_S, "a new node takes the camera that was left over", lambda: len(homes(hub)) == 4
    )
    metric = f'plumewatch_camera_node{{camera_id="{cameras["extra"].id}",node="south"}} 1.0'
    assert metric in hub.http.get("/metrics").text

    def nodes_command(*words):
        return run("nodes", *words, *client, PLUMEWATCH_TOKEN=site.token)

    assert "no other node with the label site=north" in nodes_command("drain", "north").stderr
    nodes_command("resume", "north")
    hub.patch(f"cameras/{cameras['tied'].id}", paused=True)
    eventually(lambda: len(homes(hub)) == 3)
    faults, looks = len(subscriber.of("camera.fault")), {name: {} for name in homes(hub)}
    draining = ThreadPoolExecutor().submit(nodes_command, "drain", "north")
    until = None
    while time.monotonic() < (until or float("inf")):
        for camera in hub.get("stats")["cameras"]:
            if camera["name"] in looks:
                assert camera["state"] == "online"
                looks[camera["name"]].setdefault(camera["frames_analysed"], time.monotonic())
        until = until or (draining.done() and time.monotonic() + 6)
        time.sleep(0.2)
    assert draining.result().stdout == "north is drained\n"
    assert all_on(hub, "south", 3)()
    gap_s = max(b - a for times in looks.values() for a, b in pairwise([*times.values(), until]))
    print(f"the longest time between two looks in a drain: {gap_s:.1f} s")
    # A patrol looks every 2 s, and the hub asks every second.
    assert gap_s < 6
    assert len(subscriber.of("camera.fault")) == faults

    nodes_command("resume", "north")
    hub.patch(f"cameras/{cameras['tied'].id}", paused=False)
    eventually(lambda: homes(hub).get("tied") == "north")
    north.worker().kill()
    eventually(lambda: subscriber.of("service.fault", reason="worker"))
    within(PROMISED_S, "a worker is killed", lambda: homes(hub).get("tied") == "north")
    eventually(lambda: len(homes(hub)) == 4)

    faults = len(subscriber.of("service.fault", reason="ray"))
    site.head.kill()
    within(
        PROMISED_S,
        "Ray is lost",
        lambda: len(subscriber.of("service.fault", reason="ray")) > faults,
    )
    assert hub.http.get("/readyz").status_code == 503
    north.kill()
    south.kill()
    site.head.start()
    north.start()
    within(
        PATIENCE_S,
        "Ray is back",
        lambda: len(homes(hub)) == 3 and states(hub) == {"north": "ready"},
    )
    assert len(subscriber.of("alert.opened")) == 1
    assert "Traceback" not in hub.log()


def test_on_loopback_it_needs_no_token(tmp_path, media, monkeypatch):
    check_sealed()
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    # Without this, Ray swaps a loopback address for the machine's own.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    with ExitStack() as stack:
        start_head(tmp_path, stack, "127.0.0.1", cores=1)
        hub = stack.enter_context(
            Service(tmp_path, "--ray", "127.0.0.1:6379", "--media-dir", media)
        )
        with hub.events() as events:
            hub.add("file://burning.mp4")
            assert events.next("alert.opened")["data"]["node"] == "127.0.0.1"
