"""NVDEC beside the software decoder, on 1080p H.264 and H.265."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.gpu.figures import Figures
from plumewatch.cameras.decoding import Decoder, Frame
from plumewatch.cameras.samples import Encoding, Kind, write_sample
from plumewatch.cameras.streams import open_file
from plumewatch.vision.boxes import Picture

# Of 255. Both give the same planes, but in other layouts, whose conversion to RGB rounds apart.
_MEAN_PIXEL_ERROR = 2.0


def decode(clip: Path, figures: Figures, *, nvdec: bool) -> tuple[str, int, Picture]:
    """The decoder that really did it, the number of intact frames, and the last one."""
    with open_file(clip, trusted=True) as stream:
        decoder, packets = Decoder(stream.codec, nvdec=nvdec), list(stream.packets())
        began_at, began_s = time.monotonic(), time.process_time()
        last: list[Frame] = []
        for packet in packets:
            last = decoder.decode(packet) or last
        last = decoder.drain(packets[-1]) or last
    assert last, f"{decoder.name} gave no intact frame of {clip.stem}"
    figures.add(
        codec=clip.stem,
        decoder=decoder.name,
        fps=round(decoder.intact / (time.monotonic() - began_at)),
        cpu_ms_a_frame=round(1000 * (time.process_time() - began_s) / decoder.intact, 2),
    )
    return decoder.name, decoder.intact, last[-1].picture()


def check_nvdec(figures: Figures) -> None:
    for codec in Encoding:
        with tempfile.TemporaryDirectory() as folder:
            write_sample(Kind(codec=codec), clip := Path(folder, f"{codec}.mp4"))
            _, wanted_frames, wanted = decode(clip, figures, nvdec=False)
            decoder, frames, got = decode(clip, figures, nvdec=True)
        assert decoder == "nvdec", f"{codec} was decoded in software; the log says why"
        error = float(np.abs(got.astype(np.int16) - wanted).mean())
        figures.add(codec=codec, frames=frames, mean_pixel_error=round(error, 3))
        assert frames == wanted_frames, f"NVDEC gave {frames} of {wanted_frames} frames"
        assert error <= _MEAN_PIXEL_ERROR, "NVDEC's picture differs from the software decoder's"
