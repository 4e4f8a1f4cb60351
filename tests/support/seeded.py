"""Random tests that repeat. FUZZ_SEED picks other examples, and FUZZ_SCALE multiplies their number."""

import os
import random

import hypothesis

SEED = int(os.environ.get("FUZZ_SEED") or 0)
SCALE = int(os.environ.get("FUZZ_SCALE") or 1)


def for_all(examples, *strategies):
    """For single values, which hypothesis shrinks to the smallest that fails."""
    settings = hypothesis.settings(
        max_examples=examples * SCALE,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    return lambda test: hypothesis.seed(SEED)(settings(hypothesis.given(*strategies)(test)))


def chances(examples):
    """For whole files, which would take hypothesis longer to draw than fedctl to read. One generator each."""
    return (random.Random(f"{SEED}/{number}") for number in range(examples * SCALE))
