"""Which changes of etcd's members a control plane with data takes, and what they leave in its state."""

import json
from dataclasses import replace

import pytest

from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import secret_text
from fedctl.init.steps import INIT_SCOPE
from fedctl.lifecycle.upgrade import plan as upgrade
from fedctl.plane.plan.decide import decide
from fedctl.plane.store import Current, Stored, settings_to_store, state_secret
from tests.unit.samples import PVC, STATE, install_of, objects_of, request_of


def running(flags=""):
    return install_of(flags, STATE.replace(holds_data=True, storage_class="fast" if flags else ""))


def changed(install, flags, command="init"):
    current = Current(install.namespace, Stored(settings_to_store(install), install.state, b""), install.pki)
    request = replace(request_of(flags), scope=INIT_SCOPE if command == "init" else upgrade.SCOPE)
    return decide(request, current, [], "", "", issue=True, default_class=lambda: "fast", command=command)


def finished(install):
    return replace(install, state=install.state.replace(etcd_change=None))


def template_of(install):
    return objects_of(install, "etcd")[-1]["spec"]["template"]


@pytest.mark.parametrize("flags", ["--etcd-replicas=3", "--profile=ha"])
def test_growing_is_stored_in_a_format_that_the_first_release_refuses(flags):
    growing = changed(running(PVC), flags)
    assert (growing.state.etcd_change.most_members, secret_text(state_secret(growing))["format"]) == (3, "2")
    assert secret_text(state_secret(finished(growing)))["format"] == "1"


def test_the_last_member_keeps_its_pod_template_when_the_others_leave():
    three = running(f"{PVC} --etcd-replicas=3")
    one = changed(three, "--etcd-replicas=1")
    assert template_of(one) == template_of(finished(one)) == template_of(three)


def test_taking_an_interrupted_growth_back_restarts_no_member_and_forgets_no_pvc():
    one = running(PVC)
    undone = changed(changed(one, "--etcd-replicas=5"), "--etcd-replicas=1")
    assert (template_of(undone), undone.state.etcd_change.most_members) == (template_of(one), 5)


def test_only_init_changes_the_number_of_members():
    with pytest.raises(RefusedError, match="--etcd-replicas would change from 1 to 3"):
        changed(running(PVC), "--etcd-replicas=3", "upgrade apply")


@pytest.mark.parametrize("flags", ["--etcd-replicas=3", "--profile=ha", f"{PVC} --etcd-replicas=3"])
def test_on_a_node_the_advice_is_a_backup_and_a_restore(flags):
    with pytest.raises((InputError, RefusedError)) as raised:
        changed(running(), flags)
    way = "fedctl backup FILE, then fedctl restore FILE --etcd-storage-mode PVC --storage-classes-name fast"
    assert (way in raised.value.next_step, "--etcd-replicas 3" in raised.value.next_step) == (True, True)


def test_a_state_that_uses_none_of_this_has_no_key_for_it():
    keys = json.loads(secret_text(state_secret(running(PVC)))["state.json"])
    assert not {"etcdChange", "etcdTemplateMembers", "encryptedWith"} & keys.keys()


def test_an_operation_that_can_be_rolled_back_does_not_turn_encryption_on():
    with pytest.raises(RefusedError, match="cannot change the encryption"):
        changed(running(), "--encrypt-secrets=true", "upgrade apply")
