"""The minor version after the newest that fedctl knows, and renewing the certificates of any later one."""

import copy
import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import name_of
from fedctl.cert import pem
from fedctl.check import untested
from fedctl.config import releases
from fedctl.lifecycle.certs import as_they_are
from fedctl.lifecycle.upgrade import unfit_objects
from fedctl.manifests import crds
from fedctl.plane.plan.decide import with_untested_noted
from fedctl.plane.store import pack_crds
from tests.support import placing as make
from tests.unit.samples import STATE, install_of, request_of

MAJOR, MINOR = releases.NEWEST_SERIES.number
NEXT = f"v{MAJOR}.{MINOR + 1}.0"


def policies_in(definitions):
    return next(crd for crd in definitions if name_of(crd).startswith("propagationpolicies."))


def spec_in(definitions):
    return untested.schemas_of(policies_in(definitions))["v1alpha1"]["properties"]["spec"]


@pytest.fixture
def brought():
    return crds.bundled(releases.NEWEST_SERIES.number)


def test_each_file_is_a_release_under_its_own_name():
    files = sorted(Path(releases.__file__).with_name("series").iterdir())
    assert [path.stem for path in files] == [series.name for series in releases.SERIES.values()]
    assert [json.loads(path.read_text()).get("is_default", False) for path in files].count(True) == 1


@pytest.mark.parametrize("number", list(releases.SERIES)[1:])
def test_each_known_step_would_have_been_understood(number):
    assert list(untested.not_understood(crds.bundled((number[0], number[1] - 1)), crds.bundled(number))) == []


def test_with_a_new_field_it_needs_only_the_users_word(brought):
    spec_in(brought)["properties"]["new"] = {"type": "string", "pattern": "a"}
    (finding,) = untested.findings(NEXT, brought)
    assert (finding.ignorable, finding.problem.fix.endswith("--ignore-preflight-errors Untested")) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (
            lambda found: found.append(copy.deepcopy(found[0]) | {"metadata": {"name": "news.karmada.io"}}),
            "is new",
        ),
        (lambda found: found.pop(), "is gone"),
        (lambda found: policies_in(found)["spec"]["versions"][0].update(name="v1"), "versions"),
        (
            lambda found: spec_in(found)["properties"]["priority"].update(default=5),
            "spec.priority has another default",
        ),
        (lambda found: spec_in(found)["properties"]["schedulerName"].update(pattern="a"), "another pattern"),
    ],
)
def test_a_difference_that_it_does_not_understand_cannot_be_ignored(brought, change, said):
    change(brought)
    (finding,) = untested.findings(NEXT, brought)
    assert (finding.ignorable, said in "".join(finding.problem.details)) == (False, True)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda spec: spec["properties"].pop("preemption"), "spec.preemption: unknown field"),
        (lambda spec: spec["properties"]["preemption"].update(enum=["Never"]), "'Always' is not one of"),
        (lambda spec: spec["required"].append("suspension"), "spec.suspension: this is required"),
    ],
)
def test_a_stored_object_that_no_longer_fits_is_named(brought, change, said):
    policy, old = make.policy(make.deployment("shop"), preemption="Always"), copy.deepcopy(brought)
    change(spec_in(brought))
    before, after = (untested.schemas_of(policies_in(side))["v1alpha1"] for side in (old, brought))
    assert list(unfit_objects.misfits(policy, before, before)) == []
    (line,) = unfit_objects.misfits(policy, before, after)
    assert (line.startswith("PropagationPolicy shop/web: "), said in line) == (True, True), line


def test_it_runs_only_with_crds_that_were_brought_for_it(brought):
    stored = replace(install_of(""), packed_crds=pack_crds(brought))
    wanted = replace(stored, state=STATE.on(releases.release_of(NEXT)))
    with pytest.raises(RefusedError, match="use the version of fedctl that installed"):
        _ = wanted.series
    with pytest.raises(InputError, match="pass --crds"):
        with_untested_noted(wanted, stored, request_of(""))
    noted = with_untested_noted(wanted, stored, replace(request_of(""), crds=brought))
    assert noted.series.number == (MAJOR, MINOR + 1)
    assert with_untested_noted(noted, noted, request_of("")) == noted
    with pytest.raises(InputError, match="pass --crds"):
        with_untested_noted(replace(noted, packed_crds=b""), noted, request_of(""))


def test_an_extended_certificate_keeps_its_key_and_its_names():
    install = install_of("--cert-validity-period=87000h")
    before = install_of("").pki
    after = as_they_are.extended(replace(install, pki=before))
    changed = {file for file in after if after[file] != before[file]}
    assert {"apiserver.crt", "etcd-server.crt", "front-proxy-client.crt"} <= changed
    assert not any(file.endswith((".key", "ca.crt")) for file in changed)
    for file in changed:
        old, new = (pem.load_certificate(side[file]) for side in (before, after))
        assert (new.subject, list(new.extensions), pem.pin(new)) == (
            old.subject,
            list(old.extensions),
            pem.pin(old),
        )
        assert new.not_valid_after_utc > old.not_valid_after_utc + timedelta(days=365)
