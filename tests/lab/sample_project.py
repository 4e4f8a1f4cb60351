"""A copy of the test set-up around a few given tests, for testing the set-up itself."""

import shutil
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
PYTEST = (sys.executable, "-m", "pytest", "--import-mode=importlib", "-ra")


def write(folder, **source_of_tier):
    shutil.copytree(TESTS / "lab", folder / "tests/lab")
    shutil.copy(TESTS / "conftest.py", folder / "tests")
    for tier, source in source_of_tier.items():
        (folder / "tests" / tier).mkdir()
        (folder / "tests" / tier / "test_sample.py").write_text(source)
