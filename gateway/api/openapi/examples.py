"""Example bodies, by operation id. Their codes are the simulator's, so they can be tried on the demo."""

from gateway.api.openapi.schemas import Json

_PAGE = {"pageNo": 1, "pageSize": 10}
_ROBOT = {"dogCode": "DOG-001"}
_EXECUTION = "TE-310"

REQUESTS: dict[str, Json] = {
    "getTime": {},
    "pageDogs": _PAGE,
    "listMaps": _ROBOT,
    "pageStreams": _PAGE | {"bindDeviceCode": "DOG-001"},
    "pagePoints": _PAGE | _ROBOT,
    "pageMaintainAreas": _PAGE,
    "listRoadMaps": _ROBOT,
    "listDocks": _ROBOT,
    "listNodes": _ROBOT,
    "pageTaskPointResults": _PAGE | {"taskExecuteCode": _EXECUTION},
    "getDogState": _ROBOT,
    "getDogPosition": _ROBOT,
    "pageDogAlarms": _PAGE | {"startTime": "2026-03-02 00:00:00"},
    "getTemplate": {"taskCode": "TM-001"},
    "pageTemplates": _PAGE | {"isEnable": 1},
    "pageTasks": _PAGE | {"showUnExecuted": True},
    "downloadResource": {"filePath": "map/DOG-001.bmp", "type": 1},
    "issueTask": {"taskCode": "TM-001"},
    "controlTask": {"taskExecuteCode": _EXECUTION, "command": "2"},
    "batchCancelTasks": {"taskExecuteCodeList": [_EXECUTION]},
    "createTemplate": {"taskName": "Gauge round", "pointCodes": "P-001-1,P-001-2", "executeType": 1},
    "switchTemplate": {"taskCode": "TM-PERIODIC", "isEnable": 0},
    "deleteTemplates": {"taskCodes": ["TM-SIMILAR"]},
    "controlCharge": {"dogCode": "DOG-002", "command": "1"},
    "controlDog": {"dogCode": "DOG-003", "type": 2, "command": 1, "value": "0.3"},
    "setDogPosition": {"dogCode": "DOG-003", "edgeCode": "EDGE-003-1", "x": "500", "y": "0"},
    "controlCamera": {"cameraCode": "CAM-001", "ctrlType": 3, "command": 4, "value": 1},
    "resetPtz": {"cameraCode": "CAM-001"},
    "giveVerdict": {"verdict": "applied", "note": "The yard camera shows the robot one step further on."},
    "acknowledgeAlerts": {"note": "Cancelled the second run. The robot is on its first."},
    "placeLockout": {"robot": "DOG-001", "reason": "Replacing the insulators in bay 3", "stop": True},
    "beginDrive": {"robot": "DOG-003"},
    "createWebhook": {
        "url": "https://alerts.example.com/station",
        "types": ["ledger.needs_review", "robot.*"],
    },
    "mendWebhook": {"url": "https://alerts.example.com/station-2"},
    "replaceWebhookKey": {
        "publicKey": {"kty": "OKP", "crv": "X25519", "x": "3p7bfXt9wbTTW2HC7OQ1Nz-DQ8hbeGdNrfx-FG-IK08"}
    },
    "recoverWebhook": {},
    "rotateWebhookSecret": {"overlap": 86400},
}

_DOG = _ROBOT | {"dogName": "North yard", "deviceMode": "X30", "port": "9100", "floor": "F1"}
_DATA = {
    "getTime": "2026-03-02T08:15:42",
    "pageDogs": {"records": [_DOG], "total": 1, "current": 1, "size": 10, "pages": 1},
    "issueTask": _EXECUTION,
    "createTemplate": "TM-012",
    "controlDog": None,
}
_FAILURE = {"success": False, "code": 50000, "msg": "Its reason, in its own words", "data": None}

ANSWERS: dict[str, Json] = {
    operation_id: {
        "success": {"value": {"success": True, "code": 200, "msg": "OK", "data": data}},
        "failure": {"summary": "The platform says no, also with HTTP 200", "value": _FAILURE},
    }
    for operation_id, data in _DATA.items()
}

PROBLEM_DETAILS: Json = {
    "type": "urn:station-gateway:problem:result-unknown",
    "title": "The command's result is not known yet",
    "status": 504,
    "detail": "The command may or may not have taken effect (no reply yet). Retry with the same Idempotency-Key.",
    "success": False,
    "code": "RESULT_UNKNOWN",
    "requestId": "night-round",
    "operation": "issue",
    "resultUnknown": True,
    "ledgerId": "019cad8f2a00c41d7be3",
    "retryAfterMs": 1000,
}

EVENT: Json = {
    "id": "evt_5f1c0d2e9a7b2a",
    "cursor": "42",
    "type": "status.changed",
    "timestamp": "2026-03-02T00:15:42Z",
    "data": {"component": "platform", "status": "connected", "detail": None},
}
