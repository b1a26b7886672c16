"""Signs a webhook's requests as the Standard Webhooks specification says."""

import base64
import hmac
import os
from collections.abc import Sequence
from pathlib import Path

from affectd.common.errors import InputError
from affectd.common.files import replacing

_SHORTEST, _LONGEST = 24, 64  # bytes in a key


def write_new_secret(path: Path) -> None:
    with replacing(path) as draft:
        draft.chmod(0o600)
        with draft.open("wb") as file:
            file.write(b"whsec_%s\n" % base64.b64encode(os.urandom(32)))
            file.flush()
            os.fsync(file.fileno())


def signing_keys(secrets: str, where: str = "webhook") -> list[bytes]:
    """Decodes secrets of the form `whsec_BASE64`, with spaces or line ends between them."""
    words = secrets.removeprefix("\ufeff").split()
    try:
        texts = [word.removeprefix("whsec_").rstrip("=") for word in words]
        keys = [base64.b64decode(text + "=" * (-len(text) % 4), validate=True) for text in texts]
    except ValueError:
        keys = []
    if not keys or not all(_SHORTEST <= len(key) <= _LONGEST for key in keys):
        raise InputError(
            f"{where}: a secret is whsec_ and then {_SHORTEST} to {_LONGEST} random bytes in base64"
        )
    return keys


def signed_headers(
    keys: Sequence[bytes], message_id: str, at_s: int, body: bytes
) -> dict[str, str]:
    """The headers of one attempt, with a signature for each key."""
    headers = {"webhook-id": message_id, "webhook-timestamp": str(at_s)}
    content = f"{message_id}.{at_s}.".encode() + body
    digests = (base64.b64encode(hmac.digest(key, content, "sha256")).decode() for key in keys)
    if keys:
        headers["webhook-signature"] = " ".join(f"v1,{digest}" for digest in digests)
    return headers
