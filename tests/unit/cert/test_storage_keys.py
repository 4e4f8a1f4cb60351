"""The order in which keys for encryption at rest are added, used and dropped."""

import json

import pytest

from fedctl.base.errors import RefusedError
from fedctl.cert import issue, pem, storage_keys
from fedctl.cert.pki import Pki
from fedctl.config.models.config import Config
from tests.unit.samples import STATE, config_of

ON, OFF = config_of("--encrypt-secrets=true"), config_of("--encrypt-secrets=false")


def order(pki):
    providers = json.loads(pki[storage_keys.FILE])["resources"][0]["providers"]
    return [
        entry["secretbox"]["keys"][0]["name"][:5] if "secretbox" in entry else "identity"
        for entry in providers
    ]


def fitted(pki, config=ON, state=STATE, *, is_new=False, rotate=False):
    return storage_keys.fitted(pki, config, state, is_new=is_new, rotate=rotate)


@pytest.fixture
def settled():
    pki = fitted(Pki(), is_new=True)
    return pki, STATE.replace(encrypted_with=storage_keys.writer(pki))


def test_a_running_control_plane_reads_with_a_new_key_before_it_writes_with_it():
    assert order(fitted(Pki())) == ["identity", "key-1"]
    assert order(fitted(Pki(), is_new=True)) == ["key-1", "identity"]
    assert fitted(Pki(), config_of()) == Pki()


def test_a_new_control_plane_encrypts_unless_it_is_told_otherwise():
    assert order(fitted(Pki(), config_of(), is_new=True)) == ["key-1", "identity"]
    argument = {"name": "encryption-provider-config", "value": "/etc/own/encryption.yaml"}
    own = Config.model_validate({"components": {"karmadaAPIServer": {"extraArgs": [argument]}}})
    assert fitted(Pki(), OFF, is_new=True) == fitted(Pki(), own, is_new=True) == Pki()


def test_control_planes_with_the_same_supplied_ca_get_the_same_first_key():
    supplied = Config.model_validate({"certificates": {"caCertFile": "ca.crt", "caKeyFile": "ca.key"}})
    one, other = (Pki({"ca.key": pem.key_text(issue.new_key())}) for _ in range(2))

    def first_key(pki, config):
        return fitted(pki, config, is_new=True)[storage_keys.FILE]

    assert first_key(one, supplied) == first_key(one, supplied) != first_key(other, supplied)
    assert first_key(one, config_of()) != first_key(one, config_of())


def test_a_rotation_adds_one_key_however_often_it_is_interrupted(settled):
    pki, state = settled
    assert fitted(pki, state=state) == pki
    begun = fitted(pki, state=state, rotate=True)
    switched = storage_keys.writing_with(begun, key := storage_keys.goal(begun, ON))
    rewritten = state.replace(encrypted_with=key)
    assert (order(begun), order(switched)) == (["key-1", "identity", "key-2"], ["key-2", "key-1", "identity"])
    for keys, reached in ((begun, state), (switched, state), (switched, rewritten)):
        assert not storage_keys.is_settled(keys, ON, reached)
        assert fitted(keys, state=reached, rotate=True) == keys
    assert storage_keys.is_settled(storage_keys.with_only(switched, key), ON, rewritten)


def test_the_key_stays_until_everything_is_decrypted(settled):
    pki, state = settled
    assert fitted(pki, config_of(), state) == pki
    assert storage_keys.is_settled(pki, config_of(), state)
    assert fitted(pki, OFF, state) == pki
    assert storage_keys.with_only(pki, storage_keys.goal(pki, OFF)) == Pki()


def test_a_lost_key_is_never_made_afresh(settled):
    with pytest.raises(RefusedError, match="restore --keep-data"):
        fitted(Pki(), state=settled[1])


@pytest.mark.parametrize(
    ("words", "stored"),
    [
        ([], None),
        (["--encrypt-secrets"], True),
        (["--encrypt-secrets=true"], True),
        (["--encrypt-secrets=false"], False),
    ],
)
def test_the_flag_tells_off_from_not_given(understood, words, stored):
    assert understood("init", *words)[0].settings.get("encryptSecrets") is stored
