"""The key that webhooks' secrets come from. It is kept outside the database, so a backup holds no secret."""

import base64
import contextlib
import hmac
import os
import secrets
import tempfile
from pathlib import Path

from cryptography.fernet import Fernet
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from gateway.settings import WebhookSettings
from policies.sealing import SIGNING_KEY_PREFIX


class Key:
    def __init__(self, material: bytes) -> None:
        self._material = material
        self._cipher = Fernet(base64.urlsafe_b64encode(self._derive("queries")))
        self.id = self._derive("id").hex()[:16]
        """Stored with each webhook, so that another key is noticed before anything is signed with it."""

    def _derive(self, purpose: str) -> bytes:
        return hmac.digest(self._material, purpose.encode(), "sha256")

    def secret(self, secret_id: str) -> str:
        return "whsec_" + base64.b64encode(self._derive(f"secret/{secret_id}")).decode()

    def signer(self, secret_id: str) -> Ed25519PrivateKey:
        """What a sealed webhook has in place of a secret. Nobody is ever shown it."""
        return Ed25519PrivateKey.from_private_bytes(self._derive(f"signer/{secret_id}"))

    def signing_key(self, secret_id: str) -> str:
        """The public half of `signer`."""
        public = self.signer(secret_id).public_key().public_bytes_raw()
        return SIGNING_KEY_PREFIX + base64.b64encode(public).decode()

    def seal(self, text: str) -> str:
        """Encrypt a part of a URL that may hold a token, or a chat's signing secret."""
        return self._cipher.encrypt(text.encode()).decode()

    def unseal(self, sealed: str) -> str:
        return self._cipher.decrypt(sealed).decode()


class KeyPlace:
    """The setting `secret_key`, or else a file. It is read afresh each time, so a lost file can be put back."""

    def __init__(self, settings: WebhookSettings, ledger_file: Path | None) -> None:
        self._given = settings.secret_key
        self.file = settings.key_file
        if ledger_file and "key_file" not in settings.model_fields_set:
            self.file = ledger_file.with_name(self.file.name)

    def read(self) -> Key | None:
        if self._given:
            return Key(self._given.get_secret_value().encode())
        try:
            material = self.file.read_bytes().strip()
        except OSError:
            return None
        return Key(material) if len(material) >= 32 else None

    def read_or_make(self) -> Key | None:
        """The file appears whole or not at all, is its owner's alone, and never replaces another."""
        if not self.read():
            with contextlib.suppress(OSError), tempfile.NamedTemporaryFile(dir=self.file.parent) as draft:
                draft.write(secrets.token_hex(32).encode() + b"\n")
                draft.flush()
                os.fsync(draft.fileno())
                os.link(draft.name, self.file)
                folder = os.open(self.file.parent, os.O_RDONLY)
                os.fsync(folder)
                os.close(folder)
        return self.read()
