"""The OpenID Connect provider whose ID tokens the API server accepts."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from fedctl.config.models import urls
from fedctl.config.models.section import Section, Text, blank_or, listed

NO_PREFIX = "-"
RESERVED_PREFIXES = ("system:", "fedctl:")
"""Users and groups with such names have permissions that no provider may hand out."""


def _word(text: str) -> str:
    if not text.isprintable() or not re.fullmatch(r"\S{1,255}", text):
        raise ValueError("expected 1 to 255 characters without a space")
    return text


def _prefix(text: str) -> str:
    if text.startswith(RESERVED_PREFIXES):
        raise ValueError(f"names that begin with {' or '.join(RESERVED_PREFIXES)} are reserved")
    return _word(text)


def certificates(text: str) -> str:
    """Those in the text, without anything around them, such as a private key."""
    import ssl  # It is slow to import, and a wrong flag is reported without it.

    bodies = re.findall(r"-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----", text)
    try:
        bundle = "".join(
            ssl.DER_cert_to_PEM_cert(ssl.PEM_cert_to_DER_cert(f"{ssl.PEM_HEADER}{body}{ssl.PEM_FOOTER}"))
            for body in ("".join(body.split()) for body in bodies)
        )
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=bundle)
    except (ssl.SSLError, ValueError):
        raise ValueError("it holds no PEM certificate, or a damaged one") from None
    return bundle


Word = Annotated[Text, AfterValidator(_word)]
Prefix = Annotated[Text, AfterValidator(_prefix)]


class Oidc(Section):
    issuer_url: Annotated[str, blank_or(urls.issuer_url)] = Field(default="", alias="issuerURL")
    client_id: Annotated[Text, blank_or(_word)] = Field(default="", alias="clientID")
    ca_file: str = ""
    """It is read into `certificate_authority`, and not stored."""
    certificate_authority: Annotated[str, blank_or(certificates)] = ""
    username_claim: Word = "sub"
    username_prefix: Prefix = "oidc:"
    groups_claim: Word = "groups"
    groups_prefix: Prefix = "oidc:"
    extra_scopes: Annotated[tuple[Word, ...], BeforeValidator(listed)] = ()
    """What kubelogin asks the provider for."""
