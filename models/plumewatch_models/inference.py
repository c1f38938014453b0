"""Running a PyTorch network on a picture, exactly as the service runs its export."""

import torch

from plumewatch.vision.boxes import Detection, Picture
from plumewatch.vision.candidates import to_detections
from plumewatch.vision.letterbox import Letterbox, canvas_shapes
from plumewatch.vision.metadata import ModelInfo
from plumewatch_models.networks.detector import Network, TopCandidates


class TorchDetector:
    """The part of the service's `Detector` that evaluation needs, for a network in eval mode."""

    def __init__(self, network: Network, info: ModelInfo) -> None:
        self._top, self._device = TopCandidates(network), next(network.parameters()).device
        self.info = info

    @torch.no_grad()
    def detect(self, picture: Picture, min_score: float) -> list[Detection]:
        fit = Letterbox.fit(picture.shape[0], picture.shape[1], canvas_shapes(self.info.size_px))
        pixels = torch.from_numpy(fit.place(picture))[None].to(self._device)
        return to_detections(self._top(pixels)[0].cpu().numpy(), fit, self.info, min_score)


def best_device() -> torch.device:
    """CUDA if torch finds it."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
