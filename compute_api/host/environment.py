"""A lease's devices as environment variables, and as a Container Device Interface spec."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

# Unset, these would show a job every GPU. With any GPU they must stay out: AMD's HIP reads CUDA's too.
_NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "NVIDIA_VISIBLE_DEVICES": "void", "ROCR_VISIBLE_DEVICES": ""}
_BY_INDEX = re.compile(r"\w*(VISIBLE_DEVICES|AFFINITY_MASK)=\d+(,\d+)*")


def as_file(workload: Mapping[str, Any]) -> str:
    """For a shell, systemd's EnvironmentFile and docker's --env-file alike, so nothing is quoted."""
    return "".join(f"{line}\n" for line in _lines(workload))


def as_cdi_spec(workload: Mapping[str, Any], machine_root: Path) -> dict[str, object]:
    """A container sees only its own nodes, so the host's numbering means nothing inside."""
    nodes = dict.fromkeys(node for device in _present(workload) for node in device["nodes"])
    edits = {
        "env": [line for line in _lines(workload) if not _BY_INDEX.fullmatch(line)],
        # A runtime refuses to start if one is absent, and some appear only on first use.
        "deviceNodes": [{"path": node} for node in nodes if (machine_root / node.lstrip("/")).exists()],
    }
    return {
        "cdiVersion": "0.5.0",  # The first in which a name may start with a digit.
        "kind": "rackwright/lease",
        "devices": [{"name": workload["uuid"], "containerEdits": edits}],
    }


def _present(workload: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """A missing device's number may be another's by now."""
    return [device for device in workload["devices"] if not device["missing"]]


def _lines(workload: Mapping[str, Any]) -> list[str]:
    devices = _present(workload)
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for device in devices:
        for name, value in device["variables"].items():
            values[name][value] = None
    joined = {name: ",".join(each) for name, each in values.items()}
    if "NCCL_IB_HCA" in joined:  # Or mlx5_1 would match mlx5_10.
        joined["NCCL_IB_HCA"] = "=" + joined["NCCL_IB_HCA"]
    if not any(device["type"] == "GPU" and device["variables"] for device in devices):
        joined |= _NO_GPU
    own = {
        "RACKWRIGHT_SERVER": workload["uuid"],
        "RACKWRIGHT_DEVICES": ",".join(d["address"] for d in devices),
    }
    return [f"{name}={value}" for name, value in (own | dict(sorted(joined.items()))).items()]
