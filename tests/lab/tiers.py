"""The pytest plug-in that decides which tiers run, opens the lab for them and says what did not run."""

import os
from collections import Counter
from pathlib import Path

import pytest

from tests.lab import bed, images, machine, tools
from tests.lab.commands import LabError
from tests.lab.diagnostics import describe
from tests.lab.signals import interrupt_on_termination

TESTS = Path(__file__).resolve().parents[1]
REAL_TIERS = ("cluster", "karmada")
NOT_ASKED = "add --lab to run it"
NO_KARMADA = "KARMADA_BIN does not name a directory of Karmada's binaries"


def tier_of(path):
    return next((tier for tier in ("unit", *REAL_TIERS) if path.is_relative_to(TESTS / tier)), None)


class Tiers:
    def __init__(self, config):
        self.config = config
        self.lab = None
        self.why_not = {}
        self.tests_run = Counter()
        self.fails_ci = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self):
        """This is before collection, so no thread exists yet that could stay outside the desk."""
        if not self.config.getoption("--lab"):
            self.why_not = dict.fromkeys(REAL_TIERS, NOT_ASKED)
        elif reason := machine.obstacle():
            self.why_not = dict.fromkeys(REAL_TIERS, reason)
            self.fails_ci = os.environ.get("CI", "").lower() == "true"
        elif not self.config.getoption("--collect-only"):
            try:
                self.open_lab()
            except LabError as error:
                pytest.exit(f"the lab could not be set up: {error}", pytest.ExitCode.TESTS_FAILED)

    def open_lab(self):
        karmada_bin = machine.karmada_bin()
        if karmada_bin is None:
            self.why_not["karmada"] = NO_KARMADA
        interrupt_on_termination()
        bed.set_up(karmada_bin)
        self.lab = bed.Lab.for_this_process(karmada_bin)
        self.lab.environment = bed.THRIFT
        self.config.add_cleanup(self.lab.close)
        self.lab.enter()

    def pytest_ignore_collect(self, collection_path):
        return True if self.why_not.get(tier_of(collection_path)) == NOT_ASKED else None

    def pytest_collection_modifyitems(self, items):
        for item in items:
            if reason := self.why_not.get(tier_of(item.path)):
                item.add_marker(pytest.mark.skip(reason=reason))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        report = yield
        if report.failed and self.lab and tier_of(item.path) in REAL_TIERS:
            report.sections += [(f"cluster {each.name}", describe(each)) for each in self.lab.clusters()]
        return report

    def pytest_runtest_logreport(self, report):
        if report.when == "setup" and not report.skipped:
            self.tests_run[tier_of(self.config.rootpath / report.fspath)] += 1

    def pytest_sessionfinish(self, session):
        if self.fails_ci:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.section("tiers")
        for tier in ("unit", *REAL_TIERS):
            if reason := self.why_not.get(tier):
                terminalreporter.line(f"{tier}: DID NOT RUN: {reason}", yellow=True, bold=True)
            else:
                terminalreporter.line(f"{tier}: {self.tests_run[tier]} run")
        if self.lab:
            origin = (
                "Debian's; set ETCD_BIN for another"
                if tools.ETCD_BIN == tools.DEBIAN_ETCD_BIN
                else "from ETCD_BIN"
            )
            terminalreporter.line(
                f"the image etcd:{images.ETCD_TAG} holds etcd {tools.etcd_version()} ({origin})"
            )
        if self.fails_ci:
            terminalreporter.line("FAILED: with CI=true the cluster tier must run", red=True, bold=True)
