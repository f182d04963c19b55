"""The real module's constants and errors, with calls that answer from the JSON in FAKE_NVML."""

import importlib.machinery
import inspect
import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

_elsewhere = [each for each in sys.path if Path(each) != Path(__file__).parent]
_real = importlib.machinery.PathFinder.find_spec("pynvml", _elsewhere)
_real.loader.exec_module(_self := sys.modules[__name__])
_GPUS = json.loads(os.environ["FAKE_NVML"])


def _refuse(name):
    raise _self.NVMLError(getattr(_self, f"NVML_ERROR_{name}"))


def _open(address):
    gpu = _GPUS[address]
    match gpu.get("fate"):
        case "hang":
            time.sleep(600)
        case "crash":
            os._exit(1)
        case str(error):
            _refuse(error)
    return gpu


def _item(items, index):
    return items[index] if index < len(items) else _refuse("NOT_FOUND")


_ANSWERS = {
    "GetHandleByPciBusId": _open,
    "GetUUID": lambda gpu: gpu["uuid"],
    "GetName": lambda gpu: gpu.get("name", "NVIDIA H100"),
    "GetSerial": lambda gpu: gpu.get("serial") or _refuse("NOT_SUPPORTED"),
    "GetMinorNumber": lambda gpu: gpu.get("minor", 0),
    "GetMemoryInfo": lambda gpu: SimpleNamespace(total=gpu.get("memory_mb", 1024) * 2**20),
    "GetTotalEccErrors": lambda gpu, *_: gpu.get("uncorrected", 0),
    "GetComputeRunningProcesses": lambda gpu: (
        _refuse("NO_PERMISSION") if "secret" in gpu else gpu.get("processes", [])
    ),
    "GetMigMode": lambda gpu: [1, 1] if "slices" in gpu else _refuse("NOT_SUPPORTED"),
    "GetMaxMigDeviceCount": lambda gpu: 7,
    "GetMigDeviceHandleByIndex": lambda gpu, index: _item(gpu["slices"], index),
    "GetGpuInstanceId": lambda mig: mig["instance"],
    "GetComputeInstanceId": lambda mig: 0,
    "GetNvLinkState": lambda gpu, link: bool(_item(gpu.get("links", []), link)),
    "GetNvLinkRemoteDeviceType": lambda gpu, link: (
        _self.NVML_NVLINK_DEVICE_TYPE_SWITCH if gpu["links"][link] == "switch" else 0
    ),
    "GetNvLinkRemotePciInfo": lambda gpu, link: SimpleNamespace(busId=gpu["links"][link]),
}


def _checked(real, answer):
    def call(*arguments):
        inspect.signature(real).bind(*arguments)
        return answer(*arguments)

    return call


for _name, _answer in _ANSWERS.items():
    setattr(_self, f"nvmlDevice{_name}", _checked(getattr(_self, f"nvmlDevice{_name}"), _answer))
_self.nvmlInit = lambda: None
