"""What the systemd unit and the Dockerfile must agree on with the rest."""

import re

from gateway.settings import SERVICE_STATE
from tests.processes import ROOT


def test_the_units_home_is_a_folder_that_it_does_not_hide():
    """asyncpg looks in ~/.postgresql before each connection, and a PermissionError there ends the attempt."""
    lines = (ROOT / "deploy/station-gateway.service").read_text().splitlines()
    assert {f"Environment=HOME={SERVICE_STATE}", f"StateDirectory={SERVICE_STATE.name}"} <= set(lines)


def test_the_image_and_the_offline_install_take_the_tested_versions():
    dockerfile = (ROOT / "deploy/Dockerfile").read_text()
    assert re.search(r"(?m)^COPY .*constraints\.txt .*/source/$", dockerfile)
    for text in (dockerfile, (ROOT / "docs/deployment.md").read_text()):
        [options] = re.findall(r"pip wheel (.*)", text)
        assert re.match(r"--constraint \S*constraints\.txt ", options)
