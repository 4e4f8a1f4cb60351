"""Files of recipients and identities: what the age command reads is read, or the cause and line are named."""

import pyrage
import pytest
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from fedctl.base.errors import InputError
from fedctl.cert import age_keys
from fedctl.lifecycle.backup.encryption import identities, recipients

AGE = pyrage.x25519.Identity.generate()
PUBLIC = str(AGE.to_public())
ED25519, ECDSA = ed25519.Ed25519PrivateKey.generate(), ec.generate_private_key(ec.SECP256R1())
RSA = rsa.generate_private_key(65537, 2048)
OPENSSH, PKCS8, PKCS1 = (getattr(forms.PrivateFormat, n) for n in ("OpenSSH", "PKCS8", "TraditionalOpenSSL"))


def ssh_line(public):
    return public.public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH).decode()


def rsa_line(bits):
    return ssh_line(rsa.RSAPublicNumbers(65537, 2 ** (bits - 1) + 1).public_key())


def pem(key, form, passphrase=None):
    protection = forms.BestAvailableEncryption(passphrase) if passphrase else forms.NoEncryption()
    return key.private_bytes(forms.Encoding.PEM, form, protection).decode()


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "keys").write_text(text)
        return [str(tmp_path / "keys")]

    return write


def opens(to, keys):
    return pyrage.decrypt(pyrage.encrypt(b"backup", to), keys) == b"backup"


def test_a_comment_may_follow_a_key(file):
    to = recipients([], file(f"{PUBLIC} # alice\n"))
    assert opens(to, identities(file(f"# my PRIVATE KEY\n{AGE}\t# alice\n")))


@pytest.mark.parametrize(("key", "form"), [(ED25519, OPENSSH), (ED25519, PKCS8), (RSA, PKCS1), (RSA, PKCS8)])
def test_ssh_keys_may_have_tabs_and_trailing_spaces(file, key, form):
    to = recipients([], file(ssh_line(key.public_key()).replace(" ", "\t") + "  Ada's laptop \n"))
    assert opens(to, identities(file("\n" + pem(key, form).replace("\n", "  \n"))))


@pytest.mark.parametrize(
    ("line", "cause"),
    [(rsa_line(1024), "has 1024 bits"), (ssh_line(ECDSA.public_key()), "ssh-ed25519 and ssh-rsa")],
    ids=["small RSA", "ECDSA"],
)
def test_a_key_that_age_skips_is_skipped_with_a_warning_unless_it_is_the_only_one(file, caplog, line, cause):
    assert opens(recipients([], file(f"{PUBLIC}\n{line}\n")), [AGE])
    (warning,) = caplog.messages
    assert all(words in warning for words in ("keys, line 2: ", cause, "will not open the backup"))
    with pytest.raises(InputError, match=f"keys, line 1: .*{cause}"):
        recipients([], file(line))
    with pytest.raises(InputError, match=f"--recipient: .*{cause}"):
        recipients([PUBLIC, line], [])


BAD_RECIPIENTS = {
    "has 8192 bits, and fedctl needs 2048 to 4096": rsa_line(8192),
    "has 2047 bits": rsa_line(2047),
    "incomplete": PUBLIC[:-1],
    "is incomplete": rsa_line(2048)[:-40],
    "wrong character": "ecdsa-sha2-nistp256 AAAA",
    "text after the key": f"{PUBLIC} {PUBLIC}",
    "plugin": "age1yubikey1qwerty",
    "a private key": str(AGE),
    "is a private key": pem(ED25519, OPENSSH),
    "expected a public key": "alice",
}
BAD_IDENTITIES = {
    "a public key": PUBLIC,
    "is a public key": ssh_line(ED25519.public_key()),
    "incomplete": str(AGE)[:-1],
    "is incomplete": pem(ED25519, OPENSSH)[:200],
    "passphrase": pem(RSA, PKCS8, b"secret"),
    "has a passphrase": pem(RSA, PKCS1, b"secret"),
    "Ed25519 and RSA": pem(ECDSA, OPENSSH),
    "plugin": "AGE-PLUGIN-YUBIKEY-1QWERTY",
    "expected a private key": "alice",
}


@pytest.mark.parametrize("cause", BAD_RECIPIENTS)
def test_a_bad_recipient_is_named_by_line_and_cause_and_never_quoted(file, cause):
    with pytest.raises(InputError, match=f"^\\S+keys, line 3: .*{cause}") as refusal:
        recipients([], file(f"# team\n{PUBLIC}\n{BAD_RECIPIENTS[cause]}\n"))
    assert BAD_RECIPIENTS[cause][:30] not in str(refusal.value)


@pytest.mark.parametrize("cause", BAD_IDENTITIES)
def test_a_bad_identity_is_named_by_line_and_cause_and_never_quoted(file, cause):
    with pytest.raises(InputError, match=f"keys, line 3: .*{cause}") as refusal:
        identities(file(f"# mine\n\n{BAD_IDENTITIES[cause]}\n"))
    assert BAD_IDENTITIES[cause][:30] not in str(refusal.value)


def test_a_second_line_in_a_flag_is_not_taken_for_a_comment():
    with pytest.raises(InputError, match="--recipient: this has several lines"):
        recipients([f"{ssh_line(ED25519.public_key())}\n{PUBLIC}"], [])


def test_a_file_of_other_text_gets_a_short_error(file):
    with pytest.raises(InputError) as refusal:
        recipients([], file("text\n" * 5000))
    assert len(refusal.value.details) == 100


def test_an_rsa_identity_that_is_too_large_is_an_error_only_if_there_is_no_other(file, caplog, monkeypatch):
    monkeypatch.setattr(age_keys, "_LARGEST_RSA_BITS", 1024)
    with pytest.raises(InputError, match="keys, line 1: this RSA key has more than 1024 bits"):
        identities(file(pem(RSA, OPENSSH)))
    assert opens([AGE.to_public()], identities(file(f"{AGE}\n{pem(RSA, OPENSSH)}")))
    assert "keys, line 2: this RSA key has more" in caplog.text


def test_an_encrypted_identity_file_is_called_that(tmp_path):
    (tmp_path / "key.age").write_bytes(pyrage.encrypt(str(AGE).encode(), [AGE.to_public()]))
    with pytest.raises(InputError, match=r"key\.age is itself encrypted"):
        identities([str(tmp_path / "key.age")])
