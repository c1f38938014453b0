"""YOLO11n as the peer of `benchmarks.speed`, which runs this in an environment with Ultralytics.

Its weights are random, which costs the same. It prints a line for each look at all its cameras.
"""

import itertools
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import onnxruntime
from ultralytics import YOLO

OUR_SHAPE = (256, 384)


def streams(stride: str, *urls: str) -> None:
    """Run Ultralytics on the streams, as its docs advise for several cameras."""
    Path("list.streams").write_text("\n".join(urls))
    model = YOLO("yolo11n.yaml")
    for _ in model.predict("list.streams", stream=True, vid_stride=int(stride), verbose=False):
        print("look", flush=True)


def onnx(stride: str, *urls: str) -> None:
    """Run OpenCV's reader, and ONNX Runtime on one thread at our input size, with no NMS."""

    def pictures(url: str) -> Iterator[Any]:
        camera = cv2.VideoCapture(url, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        for number in itertools.count():
            if camera.grab() and number % int(stride) == 0:
                yield camera.retrieve()[1]

    _watch(pictures, urls)


def keyframes(_: str, *urls: str) -> None:
    """Run as `onnx` does, but decode only the keyframes, as Plumewatch does."""

    def pictures(url: str) -> Iterator[Any]:
        camera = av.open(url, options={"rtsp_transport": "tcp"})
        camera.streams.video[0].codec_context.thread_count = 1
        for packet in camera.demux(camera.streams.video[0]):
            for frame in packet.decode() if packet.is_keyframe else ():
                yield frame.to_ndarray(width=OUR_SHAPE[1], height=OUR_SHAPE[0], format="rgb24")

    _watch(pictures, urls)


def _watch(pictures: Callable[[str], Iterator[Any]], urls: Sequence[str]) -> None:
    file = YOLO("yolo11n.yaml").export(format="onnx", imgsz=OUR_SHAPE, simplify=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    cv2.setNumThreads(0)

    def run(url: str) -> None:
        for picture in pictures(url):
            session.run(None, {"images": cv2.dnn.blobFromImage(picture, 1 / 255, OUR_SHAPE[::-1])})
            print("look", flush=True)

    threads = [threading.Thread(target=run, args=(url,)) for url in urls]
    for thread in threads:
        thread.start()
    threads[0].join()


def frames(clip: str, count: str) -> None:
    """Frames a CPU-second of `predict`, on one thread, where it costs least."""
    import torch

    video, model = cv2.VideoCapture(clip), YOLO("yolo11n.yaml")
    pictures = [np.array(video.read()[1]) for _ in range(int(count))]
    model.predict(pictures[0], verbose=False)
    torch.set_num_threads(1)
    began_s = time.process_time()
    for picture in pictures:
        model.predict(picture, verbose=False)
    print(len(pictures) / (time.process_time() - began_s))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
