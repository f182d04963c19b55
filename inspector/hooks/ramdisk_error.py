"""Fails an inspection that brought no inventory. An optional collector's error is only a warning."""

from inspector.findings import Findings, InspectionFailed


def check(found: Findings) -> None:
    error = found.report.error
    if found.report.inventory is None:
        raise InspectionFailed(f"The ramdisk sent no inventory. Its error: {error or 'none given.'}")
    if error:
        found.warnings.append(f"The ramdisk reported an error: {error}")


NAME = "ramdisk_error"
HOOK = check
