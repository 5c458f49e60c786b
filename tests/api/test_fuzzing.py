"""Schemathesis sends what the document allows and what it forbids: nothing crashes, and answers conform."""

import asyncio
import os

import pytest
from hypothesis import HealthCheck, given, seed, settings, strategies

from tests.api.contract import document

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "3"))
"""For each operation, valid and invalid each. For a long run, also pass `--timeout 0 -s`."""


def fuzz(site):
    """Returns the status of each answer."""
    import schemathesis  # Here, or every worker would spend half a second on it.
    from schemathesis.specs.openapi import checks

    conformance = [
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_headers_conformance,
        checks.response_schema_conformance,
    ]
    statuses = []
    for found in schemathesis.openapi.from_dict(document()).get_all_operations():
        operation = found.ok()
        if (operation.method.upper(), operation.path) == ("POST", "/v1/webhooks"):
            continue  # The gateway would post events to whatever URL was made up.
        cases = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @seed(1)
        @settings(
            max_examples=2 * EXAMPLES, deadline=None, database=None, suppress_health_check=[*HealthCheck]
        )
        @given(strategies.one_of(cases), strategies.booleans())
        def holds(case, keep_headers):
            if not keep_headers:  # Made-up headers are mostly refused, and would shield the rest.
                case.headers = {}
            headers = {"X-Access-Token": site.tokens["operator"]}
            response = case.call(base_url=site.url, headers=headers, timeout=60)
            statuses.append(response.status_code)
            assert response.status_code != 500
            case.validate_response(response, checks=conformance)

        holds()
    return statuses


# The gateway, in the other thread, draws on `random`.
@pytest.mark.filterwarnings("ignore:Do not use the `random` module inside strategies")
@pytest.mark.real_time
async def test_generated_requests_crash_nothing_and_get_declared_answers(site):
    statuses = await asyncio.to_thread(fuzz, site)
    print({status: statuses.count(status) for status in sorted(set(statuses))})
    assert {200, 400, 404} <= set(statuses) and 401 not in statuses
