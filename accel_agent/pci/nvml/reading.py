"""The process that calls NVML. It prints a line of JSON once it has started, and one for each address."""

import json
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import pynvml as nvml

from accel_agent.pci import functions

_FATAL = (nvml.NVML_ERROR_GPU_IS_LOST, nvml.NVML_ERROR_RESET_REQUIRED)


def _ask(call: Callable[..., Any], *arguments: object) -> Any:
    """None for what this GPU, this driver or this user cannot have."""
    try:
        return call(*arguments)
    except nvml.NVMLError as error:
        if error.value in _FATAL:
            raise
        return None


def _gpu(address: str) -> dict[str, Any]:
    gpu = nvml.nvmlDeviceGetHandleByPciBusId(address)
    memory, mig = _ask(nvml.nvmlDeviceGetMemoryInfo, gpu), _ask(nvml.nvmlDeviceGetMigMode, gpu)
    kinds = nvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, nvml.NVML_VOLATILE_ECC
    return {
        **_common(gpu),
        **_links(gpu),
        "serial": _ask(nvml.nvmlDeviceGetSerial, gpu),
        "minor": _ask(nvml.nvmlDeviceGetMinorNumber, gpu),
        "memory_mb": memory.total // 2**20 if memory else None,
        "uncorrected": _ask(nvml.nvmlDeviceGetTotalEccErrors, gpu, *kinds),
        "slices": _slices(gpu) if mig and mig[0] == nvml.NVML_DEVICE_MIG_ENABLE else None,
    }


def _common(handle: object) -> dict[str, Any]:
    return {
        "uuid": nvml.nvmlDeviceGetUUID(handle),
        "name": _ask(nvml.nvmlDeviceGetName, handle),
        "busy": _is_busy(handle),
    }


def _is_busy(handle: object) -> bool | None:
    """None if it is refused. A display server is a graphics process, and leaves a GPU usable."""
    try:
        return bool(nvml.nvmlDeviceGetComputeRunningProcesses(handle))
    except nvml.NVMLError as error:
        if error.value in _FATAL:
            raise
        return False if error.value == nvml.NVML_ERROR_NOT_SUPPORTED else None


def _slices(gpu: object) -> list[dict[str, Any]]:
    places = range(nvml.nvmlDeviceGetMaxMigDeviceCount(gpu))
    handles = [_ask(nvml.nvmlDeviceGetMigDeviceHandleByIndex, gpu, place) for place in places]
    return [
        _common(handle)
        | {
            "gpu_instance": nvml.nvmlDeviceGetGpuInstanceId(handle),
            "compute_instance": nvml.nvmlDeviceGetComputeInstanceId(handle),
        }
        for handle in handles
        if handle is not None
    ]


def _links(gpu: object) -> dict[str, Any]:
    peers, switched = Counter[str](), False
    for link in range(nvml.NVML_NVLINK_MAX_LINKS):
        if not _ask(nvml.nvmlDeviceGetNvLinkState, gpu, link):
            continue
        if _ask(nvml.nvmlDeviceGetNvLinkRemoteDeviceType, gpu, link) == nvml.NVML_NVLINK_DEVICE_TYPE_SWITCH:
            switched = True
        elif (far := _ask(nvml.nvmlDeviceGetNvLinkRemotePciInfo, gpu, link)) and (
            peer := functions.spelled(far.busId)
        ):
            peers[peer] += 1
    return {"links": peers, "switched": switched}


def _say(answer: object) -> None:
    print("\n" + json.dumps(answer), flush=True)


def main() -> None:
    try:
        nvml.nvmlInit()
    except nvml.NVMLError as error:
        absent = error.value == nvml.NVML_ERROR_LIBRARY_NOT_FOUND
        _say({"absent": True} if absent else {"unavailable": f"NVML does not start: {error}"})
        return
    _say({})
    for address in sys.argv[1:]:
        try:
            _say(_gpu(address))
        except nvml.NVMLError as error:
            _say({"broken" if error.value in _FATAL else "unavailable": f"NVML says: {error}"})


if __name__ == "__main__":
    main()
