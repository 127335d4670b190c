"""A TLS key for one run. Every connection must prove that it holds it."""

from datetime import UTC, datetime
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def new_security() -> dict[str, Any]:
    """Arguments for Dask's `Security`.

    Dask's own temporary certificate is valid from this second, so a host whose clock is slow
    rejects it. This one is valid at any date, and its key is forgotten when the run ends.
    """
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "mdsbench")])
    dates = datetime(1970, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), *dates
    )
    pem = serialization.Encoding.PEM
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem).decode()
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    security = {"require_encryption": True, "tls_ca_file": certificate}
    for role in ("client", "scheduler", "worker"):
        security |= {f"tls_{role}_cert": certificate, f"tls_{role}_key": private.decode()}
    return security
