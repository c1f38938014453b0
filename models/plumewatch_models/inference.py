"""Running a PyTorch network on a picture, exactly as the service runs its export."""

import torch

from plumewatch.vision.boxes import Detection, Picture
from plumewatch.vision.candidates import to_detections
from plumewatch.vision.letterbox import Letterbox
from plumewatch_models.checkpoints import Header
from plumewatch_models.networks.detector import Network, TopCandidates


@torch.no_grad()
def detect(network: Network, header: Header, min_score: float, picture: Picture) -> list[Detection]:
    """The detections of a network in evaluation mode."""
    fit = Letterbox.fit(picture.shape[0], picture.shape[1], header.recipe.size_px)
    pixels = torch.from_numpy(fit.place(picture))[None].to(next(network.parameters()).device)
    candidates = TopCandidates(network)(pixels)[0].cpu().numpy()
    return to_detections(candidates, fit, header.classes, min_score, header.recipe.nms_iou)
