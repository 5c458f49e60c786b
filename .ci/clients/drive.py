"""Usage: drive.py URL TOKEN [CALLS]. What Drive.java does, with the generated Python client."""

import hashlib
import importlib
import json
import re
import sys
from typing import get_args, get_type_hints

from station import AuthenticatedClient
from station.api.commands import control_dog, issue_task
from station.api.ledger import get_entry, give_verdict
from station.api.queries import download_resource, page_dogs
from station.models import ByTemplate, Download, RobotControl, RobotFilter, VerdictBody, VerdictBodyVerdict


def shift(client):
    """A query, a download, a command whose reply is lost, and one that only a person can settle."""
    robots = page_dogs.sync(client=client, body=RobotFilter(page_size=2)).data.records
    file = download_resource.sync(client=client, body=Download(file_path="map/DOG-001.bin", type_=1))
    patrol = issue_task.sync_detailed(
        client=client, body=ByTemplate(task_code="TM-001"), idempotency_key="round"
    )
    mode = RobotControl(dog_code="DOG-002", type_=1, command=6, value="1")
    problem = control_dog.sync(client=client, body=mode, idempotency_key="mode", prefer="wait=5")
    verdict = VerdictBody(verdict=VerdictBodyVerdict.APPLIED, note="现场已确认")
    give_verdict.sync(problem.ledger_id, client=client, body=verdict)
    entry = get_entry.sync(problem.ledger_id, client=client)
    return {
        "robots": [robot.dog_code for robot in robots],
        "sha256": hashlib.sha256(file.payload.read()).hexdigest(),
        "patrol": [patrol.parsed.data, patrol.headers["X-Outcome"]],
        "problem": [problem.status, problem.code, problem.result_unknown],
        "verdict": [entry.state, entry.history[-1].detail],
    }


def call(client, tag, operation_id, body, parameters):
    """Any operation. Returns the answer as the client's classes write it out again."""
    function = importlib.import_module(f"station.api.{tag}.{snake(operation_id)}").sync
    arguments = {snake(name): value for name, value in parameters.items()}
    if body is not None:
        kind = get_type_hints(function)["body"]
        arguments["body"] = (get_args(kind) or [kind])[0].from_dict(body)
    return function(client=client, **arguments).to_dict()


def snake(name):
    return re.sub("([A-Z])", r"_\1", name).lower()


url, token, *calls = sys.argv[1:]
with AuthenticatedClient(url, token, raise_on_unexpected_status=True, timeout=60) as client:
    print(json.dumps([call(client, *one) for one in json.loads(calls[0])] if calls else shift(client)))
