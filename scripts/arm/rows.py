"""What `make bench-arm` counts, and the target for each."""

from dataclasses import dataclass

SINGLE_SYSTEM_CALLS = 4
"""The most that one warm call should make."""
SERVICE_BATCH_FACTOR = 1.5
"""A batch through the service should cost at most this many times a local one."""


@dataclass(frozen=True)
class Row:
    """`script` is the one in `guest/` that counts it. A target holds on P-256."""

    name: str
    script: str = "warm.py"
    batch: bool = False
    most_instructions: int | None = None
    times_fewer: int | None = None
    """Than pyca/cryptography's instructions."""
    local: str | None = None
    """For a call through the service, the row of the same call on a device of one's own."""


ROWS = {
    row.name: row
    for row in (
        Row("sign", most_instructions=95_000),
        Row("adapter", times_fewer=5),
        Row("verify", most_instructions=110_000),
        Row("exchange", most_instructions=100_000),
        Row("sign_many", batch=True, most_instructions=4_500),
        Row("verify_many", batch=True, most_instructions=10_000),
        Row("exchange_many", batch=True, most_instructions=10_000),
        Row("sign_array", batch=True, most_instructions=1_500),
        # Client and service together, with a key of the client's own and with a named one.
        Row("service.sign", times_fewer=2, local="sign"),
        Row("named.sign", most_instructions=280_000, local="sign"),
        Row("service.sign_many", batch=True, local="sign_many"),
        Row("named.sign_many", batch=True, local="sign_many"),
        Row("service.verify_many", batch=True, local="verify_many"),
        Row("service.exchange_many", batch=True, local="exchange_many"),
        Row("named.exchange_many", batch=True, local="exchange_many"),
        # OpenSSL, libp11, p11-kit, the token and the service together, beside OpenSSL alone.
        Row("pkcs11.evp_sign"),
        Row("import", "start.py", most_instructions=150_000_000),
        Row("start", "start.py", most_instructions=120_000_000),
    )
}
CURVES = ("P-256", "secp256k1", "P-384")
