"""The docs' examples run."""

import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import playwright
import pytest

from plumewatch.vision.pictures import encode_jpeg
from tests.support import scenes
from tests.support.footage import yard_pictures
from tests.support.network import eventually, free_port
from tests.support.service import Service, environment

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
# What would take hours takes a few steps, and a service is stopped once it is up.
SHORTENED = """
plumewatch() {
  case $1 in
    train) command plumewatch "$@" --set schedule.epochs=1 --set schedule.batch_size=4 \\
      --set size_px=128 ;;
    ablate) command plumewatch "$@" --seeds 1 --set schedule.epochs=1 --set size_px=64 ;;
    synth) command plumewatch "$@" --count 4 ;;
    serve) coproc { exec plumewatch "$@" --port 0 --data-dir "$(mktemp -dp .)" 2>&1; }
      pid=$COPROC_PID; grep -q "The API token" <&"${COPROC[0]}"; kill $pid; wait $pid ;;
    *) command plumewatch "$@" ;;
  esac
}
"""
# Prints each of its arguments that is no valid command. One process pays for the imports once.
PRINT_REFUSED = """
import contextlib, io, shlex, sys
from plumewatch.cli import main

for command in sys.argv[1:]:
    sys.argv = ["plumewatch", *shlex.split(command, comments=True), "--help"]
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            main()
    except SystemExit as end:
        if end.code:
            print(command)
"""


def blocks(page, kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def lay_out(folder, media):
    """The files that the examples speak of."""
    for name in ("photos/images/train", "photos/images/val", "backgrounds", "recordings"):
        (folder / name).mkdir(parents=True)
        (folder / name.replace("images", "labels")).mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(yard_pictures(10, 4)[::5]):
        split = "train" if number % 4 else "val"
        (folder / f"photos/images/{split}/{number}.jpg").write_bytes(encode_jpeg(picture))
        (folder / f"photos/labels/{split}/{number}.txt").write_text("1 0.54 0.44 0.17 0.37\n")
    for number, picture in enumerate(yard_pictures(0, 2)[::10]):
        (folder / f"backgrounds/{number}.jpg").write_bytes(encode_jpeg(picture))
    splits = "train: images/train\nval: images/val\n"
    (folder / "photos/data.yaml").write_text(f"{splits}names: [smoke, fire]\n")
    shutil.copy(media / "burning.mp4", folder / "recordings")
    (folder / "recordings/onsets.csv").write_text("file,onset_s\nburning.mp4,0\n")
    for day in (1, 2, 3):
        safe = scenes.write_safe(
            folder / "scenes", scenes.ground(200, 400, (100, 50, 200, 100)), f"2023-08-0{day}"
        )
        safe.rename(safe.with_name(f"august-{day}.SAFE"))
        (folder / f"scenes/august-{day}.txt").write_text("0 0.375 0.375 0.25 0.25\n")
    (folder / "samples.csv").write_text(
        "label,column,row\nsmoke,150,60\nsmoke,151,60\nsoil,1,1\nsoil,2,1\n"
    )


@pytest.mark.needs("curl")
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda p: p.stem)
def test_a_pages_examples(page, tmp_path, media, publish):
    lay_out(tmp_path, media)
    (tmp_path / ".local/share").mkdir(parents=True)
    (tmp_path / ".local/share/plumewatch").symlink_to(tmp_path / "data")
    script, ids = "\n".join(blocks(page, "sh")), {}
    with ExitStack() as stack:
        # A service and a burning camera are costly, so a page gets them only if it uses them.
        if re.search(r"^(api|plumewatch (cameras|alerts|doctor|backup))", script, re.MULTILINE):
            service = stack.enter_context(Service(tmp_path, "--media-dir", tmp_path))
            api_function = blocks(CHECKOUT / "docs/api.md", "sh")[0]
            script = (api_function + script).replace("http://127.0.0.1:8000", service.url)
        if re.search(r"\$CAMERA|\$ALERT|rtsp://|plumewatch (alerts|backup)", script):
            stream = publish(media / "burning.mp4").url
            script = script.replace("rtsp://192.0.2.10/stream1", stream)
            with service.events() as events:
                ids["CAMERA"] = service.add(stream)
                ids["ALERT"] = events.next("alert.opened")["data"]["id"]
        script = re.sub(r"192\.0\.2\.\d+|[\w.]*example\.org", f"127.0.0.1:{free_port()}", script)
        assert set(re.findall(r"://([\w.]+)", script)) <= {"127.0.0.1"}
        env = environment(HOME=str(tmp_path), NO_PROXY="*", **ids)
        env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
        env.pop("XDG_DATA_HOME", None)
        command = ["bash", "-euc", SHORTENED + script]
        done = subprocess.run(
            command, cwd=tmp_path, env=env, input="password\n", capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-3000:]


def test_the_commands_that_cannot_run_here_have_these_options():
    text = "".join(block for page in PAGES for block in blocks(page, "sh not-run"))
    commands = re.findall(r"(?:^|bin/|exec plumewatch )plumewatch (.*)", text, re.MULTILINE)
    assert len(commands) > 3
    wrong = "serve --no-such-option"
    command = [sys.executable, "-c", PRINT_REFUSED, *commands, wrong]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert done.stdout.splitlines() == [wrong], done.stderr


@pytest.mark.parametrize(
    "command",
    [
        (sys.executable, "subscribe.py"),
        (Path(playwright.__file__).parent / "driver/node", "subscribe.mjs"),
    ],
    ids=["python", "javascript"],
)
def test_a_subscriber_misses_nothing_across_a_restart(command, tmp_path, media):
    service, output = Service(tmp_path, "--media-dir", media), tmp_path / "output"
    service.keeps_port = True
    with output.open("w") as file, service, service.events() as events:
        env = environment(TOKEN=service.token, EVENTS_URL=service.events_url)
        subscriber = subprocess.Popen(command, cwd=CHECKOUT / "docs", env=env, stdout=file)
        camera = service.add("file://burning.mp4")
        events.next("alert.opened")
        events.listen(2)
    try:
        with service:
            service.http.delete(f"/api/v1/cameras/{camera}")
            eventually(lambda: "alert.resolved" in output.read_text())
    finally:
        subscriber.kill()
    assert output.read_text().count("alert.opened") == 1
