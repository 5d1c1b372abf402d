"""Tensors on a card, through the stand-in driver. `microbench/peers/resident.py` tries PyTorch and CuPy on a real one."""

import ctypes
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import warpplan


class DLTensor(ctypes.Structure):
    _fields_ = (
        *[("data", ctypes.c_uint64), ("device", ctypes.c_int32 * 2), ("ndim", ctypes.c_int32)],
        *[("dtype", ctypes.c_uint8 * 4), ("shape", ctypes.POINTER(ctypes.c_int64)), ("strides", ctypes.c_void_p)],
        ("byte_offset", ctypes.c_uint64),
    )


def contents(capsule):
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return DLTensor.from_address(pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor"))


class OnCard:
    """A copy of a NumPy array on the second card, with the same strides."""

    def __init__(self, array):
        self.array, self.shape, self.address = array, array.shape, ctypes.c_uint64()
        self.driver, context, size = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_size_t(array.nbytes)
        assert self.driver.cuInit(0) == self.driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 1) == 0
        assert self.driver.cuCtxSetCurrent(context) == self.driver.cuMemAlloc_v2(ctypes.byref(self.address), size) == 0
        assert self.driver.cuMemcpyHtoDAsync_v2(self.address, ctypes.c_void_p(array.ctypes.data), size, None) == 0

    def __dlpack_device__(self):
        return 2, 1

    def __dlpack__(self, stream):
        assert stream == 1
        capsule = self.array.__dlpack__()
        contents(capsule).data, contents(capsule).device[:] = self.address.value, (2, 1)
        return capsule

    def fetch_labels(self, result):
        capsule = result.__dlpack__()
        tensor = contents(capsule)
        assert (list(tensor.device), list(tensor.dtype), tensor.ndim) == ([2, 1], [0, 32, 1, 0], 1)
        labels = np.empty(tensor.shape[0], np.int32)
        to, size = ctypes.c_void_p(labels.ctypes.data), ctypes.c_size_t(labels.nbytes)
        assert self.driver.cuMemcpyDtoHAsync_v2(to, ctypes.c_uint64(tensor.data), size, None) == 0
        return labels


def fit_on_the_card():
    rows = np.random.default_rng(0).integers(0, 99, (65, 2)).astype(np.float32)
    model = warpplan.KMeans(2, init=rows[:2], max_iter=2)
    expected = warpplan.KMeans(**model.get_params() | {"devices": "cpu"}).fit(rows)
    for tensor in map(OnCard, [rows, np.asfortranarray(rows, np.float16)]):
        model.fit(tensor)
        assert [device.device for device in model.report_.devices] == ["gpu:1"]
        assert model.cluster_centers_.tobytes() == expected.cluster_centers_.tobytes()
        np.testing.assert_array_equal(tensor.fetch_labels(model.labels_), expected.labels_)
    rows[7, 1] = np.nan
    with pytest.raises(warpplan.InputError, match="row 7, column 1"):
        model.fit(OnCard(rows))


@pytest.mark.skipif("WARPPLAN_STAND_IN_LIBRARY" not in os.environ, reason="needs WARPPLAN_STAND_IN_LIBRARY")
def test_a_tensor_is_used_on_its_own_card_and_its_labels_stay_there(tmp_path):
    for name in ["libcuda.so", "libcuda.so.1", "libnvidia-ml.so.1"]:
        (tmp_path / name).symlink_to(Path(os.environ["WARPPLAN_STAND_IN_LIBRARY"]).resolve())
    # What an earlier calibration would have left.
    (tmp_path / "cards").mkdir()
    cached = tmp_path / "cards/GPU-01010101-0101-0101-0101-010101010101"
    Path(f"{cached}.yaml").write_text("format: 1\nname: kept\nproduct: Tesla T4\nborrows_from: t4\nfigures: []")
    link = "format: 1\nto_device: 12GB/s\nto_host: 12GB/s\nboth_ways: 20GB/s"
    Path(f"{cached}-00000000-01-00-0-gen0x0.yaml").write_text(link)
    cards = [{"product": "Tesla T4", "capability": 75, "sms": 40, "memory_mib": 15360}] * 2
    machine = {"WARPPLAN_STAND_IN": json.dumps({"driver": 12040, "cards": cards})}
    environment = os.environ | machine | dict.fromkeys(["LD_LIBRARY_PATH", "WARPPLAN_CACHE"], str(tmp_path))
    done = subprocess.run([sys.executable, __file__], env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "stand-in: " not in done.stderr, done.stderr


if __name__ == "__main__":
    fit_on_the_card()
