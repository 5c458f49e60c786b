import uuid

import pytest

from .broker import cluster

__all__ = ["cluster"]


@pytest.fixture
def group():
    return f"group-{uuid.uuid4().hex}"
