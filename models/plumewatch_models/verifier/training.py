"""Training the verifier's head on frozen features, with labels that its teacher has checked."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from plumewatch_models.commands.common import track
from plumewatch_models.inference import best_device
from plumewatch_models.verifier.cache import Shard, cached, features_of
from plumewatch_models.verifier.crops import Origin
from plumewatch_models.verifier.network import Head
from plumewatch_models.verifier.teacher import Teacher

log = logging.getLogger(__name__)

_BATCH = 128
_LEARNING_RATE = 1.5e-3
_WEIGHT_DECAY = 0.1
_DROPOUT = 0.3
_TEACHER_SHARD = 500
_FOLDS = 5
# A crop from an empty picture is taken for a fire with no box only if the teacher is this sure.
_UNBOXED_FIRE = 0.95


class Crops:
    """All the crops of some shards."""

    def __init__(self, shards: Sequence[Shard]) -> None:
        self.tokens = torch.cat([shard.tokens for shard in shards])
        self.origins = torch.cat([shard.origins for shard in shards])
        self.flames = torch.cat([shard.flames for shard in shards])
        self.labels = torch.isin(self.origins, torch.tensor([Origin.BOXED, Origin.DRAWN])).float()
        self.pixels = [crop for shard in shards for crop in shard.pixels]


def fit_head(crops: Crops, targets: Tensor, epochs: int) -> Head:
    """Train a head. `targets` are each crop's probability of smoke or flame, or NaN to skip it."""
    torch.manual_seed(0)
    device = best_device()
    head, wanted = Head(_DROPOUT).to(device), torch.stack([targets, crops.flames * targets], 1)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=_WEIGHT_DECAY)
    batches = [
        part for _ in range(epochs) for part in torch.split(torch.randperm(len(wanted)), _BATCH)
    ]
    for step, batch in enumerate(track(batches, "Training the verifier")):
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / len(batches))
        logits, own = head(crops.tokens[batch].to(device).float()), wanted[batch].to(device)
        known = ~own.isnan()
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(logits[known], own[known]).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
    return head.cpu().eval()


def logits_of(head: Head, tokens: Tensor) -> Tensor:
    """The head's (N, 2) logits for (N, tokens, width) features."""
    with torch.inference_mode():
        return torch.cat([head(part.float()) for part in torch.split(tokens, _BATCH)])


def checked_labels(
    crops: Crops, folder: Path, count: int, make_teacher: Callable[[], Teacher] = Teacher
) -> Tensor:
    """The crops' labels, of which `count` have been put to the teacher.

    Half of those are the ones that a briefly trained head gets most wrong. Each is judged by a
    linear head on the teacher's features that was fitted to other crops.
    """
    labels = crops.labels.clone()
    if not (count := min(count, len(labels))):
        return labels

    def choose() -> dict[str, Tensor]:
        logits = logits_of(fit_head(crops, labels, 1), crops.tokens)[:, 0]
        worst, rest = (logits * (2 * labels - 1)).argsort().tensor_split([count // 2])
        usual = rest[torch.randperm(len(rest))[: count - len(worst)]]
        return {"chosen": torch.cat([worst, usual]).sort().values}

    chosen, teacher = cached(folder / "chosen.safetensors", choose)["chosen"], make_teacher()

    def features(part: Tensor) -> Tensor:
        def make() -> dict[str, Tensor]:
            return {"features": features_of(teacher, torch.stack([crops.pixels[n] for n in part]))}

        return cached(folder / f"{int(part[0]):06}.safetensors", make)["features"]

    seen = torch.cat(
        [features(p) for p in track(torch.split(chosen, _TEACHER_SHARD), "Asking SigLIP 2")]
    )
    judge = make_pipeline(StandardScaler(), LogisticRegression(C=0.003, max_iter=500))
    own, is_empty = labels[chosen].numpy(), (crops.origins[chosen] == Origin.EMPTY).numpy()
    said = cross_val_predict(judge, seen.float().numpy(), own, cv=_FOLDS, method="predict_proba")
    chance = said[:, 1]
    # What fools the teacher in an empty picture is mostly a look-alike, and the best lesson.
    checked = np.where(is_empty, np.where(chance > _UNBOXED_FIRE, np.nan, 0), (own + chance) / 2)
    is_wrong = ~is_empty & (np.abs(own - chance) > 0.8)
    checked[is_wrong] = np.nan
    log.info("The teacher saw %d crops, and ruled out %d", count, np.isnan(checked).sum())
    labels[chosen] = torch.from_numpy(checked).float()
    return labels
