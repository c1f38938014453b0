"""Sessions for the networks that work beside the detector, and need no lanes."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel

from plumewatch.errors import DeviceError, ModelError
from plumewatch.vision.boxes import Picture
from plumewatch.vision.detector import ModelFile
from plumewatch.vision.devices import Device, cause_of, cpu_session, open_session
from plumewatch.vision.metadata import METADATA_KEY

Info = TypeVar("Info", bound=BaseModel)
_CUDA = "CUDAExecutionProvider"


def open_small_model(
    model: ModelFile, kind: type[Info], blank: Mapping[str, Picture], device: Device, cores: int
) -> tuple[Any, Info]:
    """A session that has run once on `blank`, and its metadata.

    Beside TensorRT it runs on CUDA, since an engine would take minutes to build and save little.
    """
    on_gpu = device in (Device.CUDA, Device.TENSORRT)
    try:
        content = model.content
        session = open_session(content, [_CUDA], 1) if on_gpu else cpu_session(content, cores)
        metadata = session.get_modelmeta().custom_metadata_map
        info = kind.model_validate_json(metadata.get(METADATA_KEY, "{}"))
        session.run(None, blank)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        cause = cause_of(error)[:200]
        raise ModelError(f"{model.name} is damaged, or of another kind ({cause})") from None
    if on_gpu and session.get_providers()[0] != _CUDA:
        raise DeviceError(f"{model.name} cannot be run on CUDA")
    return session, info
