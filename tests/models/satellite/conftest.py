import pytest

from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device
from tests.support.scenes import write_ruler


@pytest.fixture(scope="session")
def ruler_file(tmp_path_factory):
    return write_ruler(tmp_path_factory.mktemp("ruler") / "ruler.onnx")


@pytest.fixture(scope="session")
def ruler(ruler_file):
    return Detector(ModelFile.read(ruler_file), Device.CPU, cores=1)
