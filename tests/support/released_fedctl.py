"""fedctl as it was before the member filter, from this repository's history."""

from tests.lab.commands import run
from tests.lab.programs import Fedctl
from tests.support.paths import CHECKOUT

BEFORE_THE_FILTER = "41758d3"


class ReleasedFedctl(Fedctl):
    def __init__(self, home, commit=BEFORE_THE_FILTER):
        super().__init__(home)
        self._source = home / "source"
        self._source.mkdir()
        run("git", "-C", CHECKOUT, "archive", f"--output={home}/source.tar", commit, "fedctl", "crds")
        run("tar", "--extract", "--file", home / "source.tar", "--directory", self._source)

    def environment(self, cluster=None, env=None):
        return super().environment(cluster, {"PYTHONPATH": self._source} | (env or {}))
