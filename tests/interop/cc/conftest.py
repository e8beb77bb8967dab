"""What the tests of `offbin cc` share: above all, the objects that they have compiled."""

import os

import pytest

from support.toolchains import MissingToolchainError, find
from support.workshop import OWN, Workshop


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cc"
    folder.mkdir(exist_ok=True)
    try:
        return Workshop(folder, tmp_path_factory.mktemp("drivers"))
    except MissingToolchainError as missing:
        pytest.skip(str(missing))


@pytest.fixture
def app(tmp_path):
    return tmp_path / "app"


@pytest.fixture
def two_devices(shop, tmp_path):
    """Gives a runtime's environment in which the CPU is two devices, the second without fp16."""
    mock = tmp_path / "two_devices.so"
    shop.run(find("gcc"), "-shared", "-fPIC", OWN / "two_devices.c", "-o", mock)
    return lambda runtime: {
        "OPENCL_LAYERS": str(mock),
        "OCL_ICD_VENDORS": str(runtime.prefix / "etc/OpenCL/vendors"),
    }
