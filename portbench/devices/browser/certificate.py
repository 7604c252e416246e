"""The certificate for HTTPS, without which browsers keep WebGPU from another machine's page."""

import base64
import datetime
import hashlib
import ipaddress
import os
import ssl
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from portbench.devices.drivers.cache import cache_folder
from portbench.errors import UsageError
from portbench.model.adapter import digest

_DAY = datetime.timedelta(days=1)


@dataclass(frozen=True)
class Certificate:
    context: ssl.SSLContext
    details: x509.Certificate

    @classmethod
    def given_or_made(cls, path: Path | None, names: Sequence[str]) -> "Certificate":
        return cls.load(path) if path else cls.self_signed(names)

    @classmethod
    def load(cls, path: Path) -> "Certificate":
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            details = x509.load_pem_x509_certificate(path.read_bytes())
            context.load_cert_chain(path, password="")  # or OpenSSL would ask for one
        except (ValueError, ssl.SSLError):
            raise UsageError(
                f"{path} must hold a certificate and its unencrypted key, both as PEM; "
                "`cat cert.pem key.pem` joins two files"
            ) from None
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
        return cls(context, details)

    @classmethod
    def self_signed(cls, names: Sequence[str]) -> "Certificate":
        """It is kept, since a browser remembers the exception that was made for it."""
        path = cache_folder() / "certificates" / f"{digest(sorted(names))}.pem"
        now = datetime.datetime.now(datetime.UTC)
        if not path.exists() or cls.load(path).details.not_valid_after_utc < now + _DAY:
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=path.parent)  # which only its owner can read
            with os.fdopen(descriptor, "wb") as file:
                file.write(_make(names, now))
            Path(draft).replace(path)
        return cls.load(path)

    @property
    def fingerprint(self) -> str:
        return self.details.fingerprint(hashes.SHA256()).hex(":").upper()

    @property
    def key_digest(self) -> str:
        """How Chromium is told to trust this key and no other."""
        key = self.details.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        return base64.b64encode(hashlib.sha256(key).digest()).decode()


def _make(names: Sequence[str], now: datetime.datetime) -> bytes:
    """Apple's systems want the names as alternative ones, the key's usage, and a short life."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "portbench")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - _DAY)
        .not_valid_after(now + 90 * _DAY)
        .add_extension(x509.SubjectAlternativeName(map(_general_name, names)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem) + secret


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
