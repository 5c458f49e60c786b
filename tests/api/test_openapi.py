"""openapi.yaml is current and valid, and says what a real gateway does."""

import re

from openapi_spec_validator import OpenAPIV31SpecValidator
from typer.testing import CliRunner

from gateway.cli import app
from policies.catalogue import OPERATIONS
from policies.problems import PROBLEMS
from tests.api.contract import FILE, check, document, operations, resolved
from tests.site import FORWARD, ISSUE

EVERYDAY_HEADERS = {"content-type", "content-length", "transfer-encoding", "date", "server"}


def conforms(operation_id, reply, status):
    """Its status, headers, media type, body and problem code are all declared."""
    assert reply.status == status, reply.body
    declared = resolved(operations()[operation_id]["responses"][str(status)])
    assert {*map(str.lower, reply.headers)} - EVERYDAY_HEADERS <= {*map(str.lower, declared["headers"])}
    if reply.body:
        media_type = reply.headers["Content-Type"].partition(";")[0]
        schema = declared["content"][media_type]["schema"]
        if media_type.endswith("json"):
            check(schema, reply.json)
    if "x-problem-codes" in declared:
        assert reply.code in declared["x-problem-codes"]
    return reply


def test_the_committed_document_is_what_the_command_prints_and_writes(tmp_path):
    stale = "run: station-gateway openapi --output openapi.yaml"
    is_current = CliRunner().invoke(app, ["openapi"]).stdout_bytes == FILE.read_bytes()
    assert is_current, stale
    CliRunner().invoke(app, ["openapi", "--output", str(tmp_path / "api.yaml")])
    assert (tmp_path / "api.yaml").read_bytes() == FILE.read_bytes()


def test_it_is_valid_openapi_3_1_with_readable_names():
    OpenAPIV31SpecValidator(document()).validate()
    names = [*document()["components"]["schemas"], *operations()]
    assert [name for name in names if not re.fullmatch("[A-Za-z]{3,32}", name)] == []
    assert {operation["tags"][0] for operation in operations().values()} == {
        tag["name"] for tag in document()["tags"]
    }


def test_it_states_each_attempt_policy_and_problem_code():
    platform = [
        operation for operation in operations().values() if operation["path"].startswith("/remoteApi/")
    ]
    policies = sorted(tuple(operation["x-attempt-policy"].values()) for operation in platform)
    assert policies == [("command", 1)] * 11 + [("download", 2)] + [("query", 2)] * 16
    assert all("success: false" in operation["description"] for operation in platform)
    problems = document()["components"]["responses"].values()
    assert {code for problem in problems for code in problem["x-problem-codes"]} == PROBLEMS.keys()


def test_every_body_has_an_example_and_every_example_fits_its_schema():
    for operation in [*operations().values(), document()["webhooks"]["event"]["post"]]:
        if body := operation.get("requestBody"):
            content = body["content"]["application/json"]
            check(content["schema"], content["example"])
        for response in operation["responses"].values():
            for content in resolved(response).get("content", {}).values():
                named = [example["value"] for example in content.get("examples", {}).values()]
                for example in filter(None, [content.get("example"), *named]):
                    check(content["schema"], example)


async def test_the_platforms_answers_to_the_examples_conform(site):
    finished = site.sim.station.issue("TM-002")[0]
    site.sim.station.finish(finished)
    site.sim.station.raise_alarm("DOG-001", "A-1", "Low battery")
    for path, operation in OPERATIONS.items():
        example = operations()[operation.operation_id]["requestBody"]["content"]["application/json"][
            "example"
        ]
        codes = {"taskPointResultPage": {"taskExecuteCode": finished}}.get(path, {})
        conforms(operation.operation_id, await site.call(path, example | codes), 200)
        # The other two name an execution that only an example has.
        assert site.sim.arrivals(path)[-1].accepted or path in ("taskCtrl", "batchCancelTask"), path
    conforms("downloadResource", await site.call("result/resource", {"filePath": "none", "type": 1}), 200)


async def test_the_gateways_own_answers_conform(site):
    site.fault("drop_after", "issue")
    healed = conforms("issueTask", await site.call(*ISSUE, key="k", wait=30), 200)
    conforms("issueTask", await site.call(*ISSUE, key="k"), 200)
    conforms("issueTask", await site.call("issue", {"taskCode": "TM-002"}, key="k"), 422)
    conforms("issueTask", await site.call(*ISSUE, caller=None), 401)
    conforms(
        "issueTask", await site.call(*ISSUE, key="late", headers={"Not-After": "2020-01-01T00:00:00Z"}), 409
    )

    mode = {"dogCode": "DOG-001", "type": 1, "command": 6, "value": "1"}
    site.fault("drop_after", "controlDog")
    lost = conforms(
        "controlDog", await site.call("controlDog", mode, key="m", headers={"Prefer": "respond-async"}), 202
    )
    await site.reaches(lost.id, "needs_review")
    conforms("controlDog", await site.call("controlDog", mode, key="m", wait=0), 504)
    conforms("controlDog", await site.call(*FORWARD), 409)
    conforms("confirmEntry", await site.post(f"/v1/ledger/{lost.id}/confirm"), 200)
    conforms("confirmAll", await site.post("/v1/ledger/confirm"), 202)
    conforms("giveVerdict", await site.verdict(lost.id, "applied"), 200)
    conforms("giveVerdict", await site.verdict(lost.id, "moot"), 409)
    conforms("repeatEntry", await site.post(f"/v1/ledger/{lost.id}/repeat"), 409)

    conforms("getEntry", await site.get(f"/v1/ledger/{healed.id}"), 200)
    for name in (
        "listEntries",
        "exportEntries",
        "listEvents",
        "listSetAside",
        "getHealth",
        "isReady",
        "getMetrics",
    ):
        conforms(name, await site.get(operations()[name]["path"], headers={"Prefer": "wait=0"}), 200)
    conforms("getRun", await site.get(f"/v1/runs/{healed.data}", headers={"Prefer": "wait=0"}), 200)
    conforms("getRun", await site.get("/v1/runs/none"), 404)
    conforms("listResults", await site.get(f"/v1/results?taskExecuteCode={healed.data}"), 200)

    hook = await site.post("/v1/webhooks", {"url": f"{site.sim.url}/unused", "types": ["robot.alarm"]})
    path = conforms("createWebhook", hook, 201).headers["Location"]
    conforms("listWebhooks", await site.get("/v1/webhooks"), 200)
    conforms("recoverWebhook", await site.post(f"{path}/recover"), 200)
    conforms("testWebhook", await site.post(f"{path}/test"), 200)
    conforms("mendWebhook", await site.post(f"{path}/mend", {"types": ["task.*"]}), 200)
    conforms("rotateWebhookSecret", await site.post(f"{path}/rotate"), 200)
    key = operations()["replaceWebhookKey"]["requestBody"]["content"]["application/json"]["example"]
    sealed = await site.post(
        "/v1/webhooks", {"url": f"{site.sim.url}/unused", "types": ["robot.alarm"], **key}
    )
    key_path = conforms("createWebhook", sealed, 201).headers["Location"] + "/key"
    conforms("replaceWebhookKey", await site.request("PUT", key_path, json=key), 200)
    conforms("deleteWebhook", await site.request("DELETE", path), 204)
    conforms("getWebhook", await site.get(path), 404)


async def test_the_document_and_swagger_ui_are_served_without_a_token_or_another_host(site):
    assert (await site.get("/openapi.yaml", caller=None)).body == FILE.read_bytes()
    page = await site.get("/docs", caller=None)
    assert page.headers["Content-Security-Policy"].startswith("default-src 'self';")
    links = re.findall('(?:src|href)="(?!data:)([^"]+)"', page.body.decode())
    files = [await site.get(f"/{link}", caller=None) for link in links]
    assert [file.status for file in files] == [200] * 3
    assert b'PACKAGE_VERSION:"5.' in files[1].body  # Earlier versions cannot show OpenAPI 3.1.
