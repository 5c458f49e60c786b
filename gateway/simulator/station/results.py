"""Results at inspection points. They follow from the execution alone, so a long history stores none."""

import zlib

from .executions import Execution
from .site import Record
from .timeline import format_stamp

_FROM_POINT = (
    *("areaCode", "areaName", "intervalCode", "intervalName", "deviceCode", "deviceName", "dogCode"),
    *("componentCode", "componentName", "recognitionType", "deviceType", "phase", "phaseGroupId"),
)


def result_record(run: Execution, index: int) -> Record:
    """The result at the run's point number `index`, from 0, as far as it has been worked out."""
    point = run.template.points[index]
    stem = f"result/{run.code}/{point['pointCode']}"
    record: Record = {name: point[name] for name in _FROM_POINT} | {
        "taskExecuteCode": run.code,
        "taskCode": run.template.code,
        "taskName": run.template.name,
        "devicePointCode": point["pointCode"],
        "devicePointName": point["pointName"],
        "patrolTime": format_stamp(run.started or run.planned),
        "valid": 1,
        "confidence": "1",  # the capture stage's placeholder
        "fileList": [{"filePath": f"{stem}.jpg", "title": "Photo", "fileType": "2"}],
    }
    if index >= run.analysed:
        return record
    noise, alarmed = zlib.crc32(stem.encode()), run.alarmed(index)
    reading = (80 if alarmed else 40) + noise % 200 / 10
    record["fileList"].append({"filePath": f"{stem}-marked.jpg", "title": "Analysis", "fileType": "5"})
    return record | {
        "patrolValue": f"{reading:.1f}",
        "patrolUnit": "℃",
        "originalValue": f"{reading:.3f}",
        "confidence": f"0.{90 + noise % 10}",
        "alarmLevel": 2 if alarmed else 0,
        "alarmType": "temperature" if alarmed else None,
        "alarmContent": "Above limit" if alarmed else None,
    }
