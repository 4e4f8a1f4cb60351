"""Reading an invitation as it arrives, and the flags around it."""

import pytest

from fedctl.base.errors import InputError
from fedctl.base.objects import encode
from fedctl.cert import issue, pem
from fedctl.member.join import invitation_file

_AUTHORITY = issue.new_authority("karmada", issue.new_key())
TOKEN = "eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJhIn0.c2lnbmF0dXJl"
INVITATION = invitation_file.InvitationFile.model_validate(
    {
        "apiVersion": "fedctl.io/v1alpha1",
        "kind": "Invitation",
        "member": "east",
        "clusterNamespace": "karmada-cluster",
        "server": "https://192.0.2.1:32443",
        "expires": "2030-01-01T00:00:00Z",
        "agentDefaults": {"format": "1", "version": "v1.18.2", "privateImageRegistry": ""},
        "request": "invitation-0a1b2c3d",
        "certificateAuthorityData": encode(pem.certificate_text(_AUTHORITY.certificate)),
        "token": TOKEN,
        "keyData": encode(pem.key_text(issue.new_key())),
    }
)


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_it_is_read_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "file").write_text(INVITATION.text, encoding=encoding, newline=newline)
    assert invitation_file.read(tmp_path / "file") == INVITATION


def test_one_that_was_cut_short_is_refused_without_quoting_it(tmp_path):
    text = INVITATION.text
    for length in range(0, len(text) - 8, 7):
        (tmp_path / "file").write_text(text[:length])
        with pytest.raises(InputError) as refusal:
            invitation_file.read(tmp_path / "file")
        assert TOKEN[:12] not in str(refusal.value)
        assert INVITATION.key_data[40:60] not in str(refusal.value)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["register"], "or --invitation FILE"),
        (["register", "192.0.2.1:1", "--invitation=east.invitation"], "takes the place of HOST:PORT"),
        (["register", "--invitation=east.invitation", "--cluster-name=west"], "admits only east"),
        (
            ["register", "--invitation=east.invitation", "--cluster-namespace=other"],
            "allows only karmada-cluster",
        ),
        (["invite", "west", "--file=east.invitation"], "is not an invitation for west"),
        (["invite", "east", "--ttl=5m"], "from 12m to 24h"),
        (["invite", "east", "--ttl=2d"], "from 12m to 24h"),
        (["invite", "../east"], "NAME"),
    ],
)
def test_wrong_flags_are_refused_before_any_cluster_is_asked(cli, home, words, complaint):
    (home / "east.invitation").write_text(INVITATION.text)
    result = cli(*words)
    assert (result.code, complaint in result.err) == (2, True), result.err
