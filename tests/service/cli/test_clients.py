"""The commands that talk to a running service, and `doctor`."""

import json
import subprocess

from tests.support.mediamtx import PASSWORDS
from tests.support.network import eventually, free_port
from tests.support.service import PLUMEWATCH, Service, environment, run


def variables(service):
    return {"PLUMEWATCH_DATA_DIR": str(service.data_dir)}


def test_cameras_are_added_listed_imported_and_removed(invoke, service, publish, media, tmp_path):
    url, env = publish(media / "calm.mp4", "locked").url, variables(service)
    add = ("cameras", "add", "[red]Yard", url, "--username", "guard")
    refused = invoke(*add, typed="wrong\n", **env)
    assert (refused.returncode, "refused the username" in refused.stderr) == (1, True)
    camera = invoke(*add, typed=f"{PASSWORDS['guard']}\r\n", **env).stdout.strip()
    service.await_state(camera, "online")
    row = invoke("cameras", "list", **env).stdout.splitlines()[1]
    assert row.split() == ["[red]Yard", "online", url, camera]

    (tmp_path / "a.csv").write_text("name,url\nRoad,file://gate-road.mp4\nShed,shed\n")
    imported = invoke("cameras", "import", tmp_path / "a.csv", **env)
    assert imported.returncode == 1
    assert imported.stdout.startswith("line 2, 'Road': added\nline 3, 'Shed': refused: the URL")
    assert "no such camera" in invoke("cameras", "remove", "Shed", **env).stderr
    assert invoke("cameras", "remove", "[red]Yard", **env).returncode == 0
    assert json.loads(invoke("cameras", "list", "--json", **env).stdout)["name"] == "Road"


def test_the_folders_token_goes_to_no_other_machine(invoke, service):
    done = invoke("cameras", "list", "--url", "http://site.invalid", "--data-dir", service.data_dir)
    assert (done.returncode, "never leaves this machine" in done.stderr) == (1, True)


def test_following_misses_nothing_across_a_restart(invoke, tmp_path, media):
    service, output = Service(tmp_path, "--media-dir", media), tmp_path / "output"
    service.keeps_port = True
    with output.open("w") as file, service, service.events() as events:
        camera = service.add("file://burning.mp4", "Yard")
        events.next("alert.opened")
        command, env = [*PLUMEWATCH, "alerts", "--follow"], environment(**variables(service))
        follower = subprocess.Popen(command, stdout=file, stderr=file, env=env)
        eventually(lambda: "alert.opened at Yard: fire" in output.read_text())
        events.listen(3)
    try:
        eventually(lambda: "NOT CONNECTED" in output.read_text())
        with service:
            service.http.delete(f"/api/v1/cameras/{camera}")
            eventually(lambda: "alert.resolved at Yard" in output.read_text())
            assert "resolved" in invoke("alerts", **variables(service)).stdout
    finally:
        follower.kill()
    assert output.read_text().count("alert.opened") == 1


def doctor(*options, **more):
    done = run("doctor", "--json", *options, **more)
    findings = [json.loads(line) for line in done.stdout.splitlines()]
    return done.returncode, {f["subject"]: f["fix"] for f in findings if f["result"] == "FAIL"}


def test_doctor_passes_a_sound_install_and_camera(service, publish, media):
    login = ("--camera", publish(media / "calm.mp4", "locked").url, "--username", "guard")
    assert doctor(*login, typed=PASSWORDS["guard"], **variables(service)) == (0, {})


def test_doctor_says_how_to_fix_each_thing(tmp_path):
    (tmp_path / "plumewatch.db").write_text("not a database" * 100)
    (tmp_path / "a.onnx").write_text("not a model")
    options = ("--data-dir", tmp_path, "--model", tmp_path / "a.onnx", "--device", "cuda")
    camera = f"rtsp://127.0.0.1:{free_port()}/a"
    status, fixes = doctor(*options, "--camera", camera, CUDA_VISIBLE_DEVICES="")
    assert (status, set(fixes)) == (1, {"gpu", "model", "database", "service", "camera"})
    assert all(fixes.values())


def test_doctor_fails_a_verifier_that_is_damaged(tmp_path):
    (tmp_path / "a.onnx").write_text("not a model")
    status, fixes = doctor("--data-dir", tmp_path / "data", "--verifier", tmp_path / "a.onnx")
    assert (status, set(fixes)) == (1, {"verifier"})
