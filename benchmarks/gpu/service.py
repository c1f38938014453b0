"""The real service on RTSP cameras: quiet ones at 1080p, and one that catches fire."""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import av

from benchmarks.gpu.cameras import rtsp_cameras
from benchmarks.gpu.figures import Figures
from plumewatch.assets import SAMPLE_FIRE
from plumewatch.cameras.samples import Kind, write_sample
from plumewatch.vision import cuda
from plumewatch.vision.devices import Device
from tests.support.network import eventually
from tests.support.service import Json, Service

# More than any step is given, so that the service's own limit and the step's are the only ones.
_START_S = 3600.0
# The service's rates are over this long.
_QUIET_S = 10.0
_LOG_CHARACTERS = 4000


def check_service(device: Device, cameras: int, figures: Figures) -> None:
    no_nvdec = "the device is the CPU" if device is Device.CPU else cuda.nvdec_problem()
    decoder = "software" if no_nvdec else "nvdec"
    figures.add(expected_decoder=decoder, because=no_nvdec or "the driver's video library loads")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_sample(Kind(), folder / "quiet.mp4")
        urls = stack.enter_context(rtsp_cameras(quiet=folder / "quiet.mp4", fire=SAMPLE_FIRE))
        # With several GPUs, the service would otherwise take them all.
        service, began_at = Service(folder, "--device", device, "--workers", 1), time.monotonic()
        stack.push(service.start(_START_S))
        figures.add(ready_s=round(time.monotonic() - began_at, 1))
        try:
            stats = _watch(service, urls, cameras, folder, figures)
            assert (stats["device"], stats["problems"]) == (device, []), stats["problems"]
            assert stats["alerts_opened"] == 1, "a quiet camera has alerted"
            found = {(camera["state"], camera["decoder"]) for camera in stats["cameras"]}
            assert found == {("online", decoder)}, f"the cameras' states and decoders are {found}"
        except Exception:
            print(service.log()[-_LOG_CHARACTERS:], flush=True)
            raise


def _watch(
    service: Service, urls: dict[str, str], cameras: int, folder: Path, figures: Figures
) -> Json:
    """The service's statistics, after a quiet time, an alert and its clip."""
    for camera in [service.add(urls["quiet"], f"quiet {n}") for n in range(1, cameras)]:
        service.await_state(camera, "online")
    time.sleep(_QUIET_S)
    _add_load(service.get("stats"), "quiet", figures)
    with service.events() as events:
        began_at, camera = time.monotonic(), service.add(urls["fire"], "fire")
        alert = events.next("alert.opened", camera_id=camera)["data"]
    figures.add(
        alert=alert["label"],
        added_to_alert_s=round(time.monotonic() - began_at, 1),
        frame_to_alert_ms=service.get("stats")["last_alert_delay_ms"],
    )
    assert alert["verified"], "the verifier has not agreed to the sample fire"
    url = f"/api/v1/alerts/{alert['id']}/clip.mp4"
    eventually(lambda: service.http.get(url).is_success, pause_s=0.5)
    (folder / "clip.mp4").write_bytes(service.http.get(url).content)
    with av.open(folder / "clip.mp4") as container:
        frames = sum(1 for _ in container.decode(video=0))
    figures.add(clip_frames=frames)
    assert frames, "the alert's clip does not play"
    stats = service.get("stats")
    _add_load(stats, "one burning", figures)
    return stats


def _add_load(stats: Json, state: str, figures: Figures) -> None:
    cameras = stats["cameras"]
    figures.add(
        state=state,
        cameras=len(cameras),
        decoders=sorted({str(camera["decoder"]) for camera in cameras}),
        looks_per_s=round(sum(camera["analysed_fps"] for camera in cameras), 1),
        frames_damaged=sum(camera["frames_damaged"] for camera in cameras),
        frames_stale=sum(camera["frames_stale"] for camera in cameras),
        **{key: stats[key] for key in ("model", "cores_used", "mean_batch_size", "stage_ms")},
    )
