import gzip
import json

import pytest

from tests.support.random_placements import RECORDING


@pytest.fixture(scope="session")
def recorded():
    """The members, and what Karmada v1.18.2's scheduler decided for each binding."""
    return json.loads(gzip.decompress(RECORDING.read_bytes()))
