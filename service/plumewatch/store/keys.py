"""The key that encrypts a site's passwords, which is a file apart from its database."""

import base64
import hashlib
import os
import secrets
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

from plumewatch.errors import InputError
from plumewatch.files import write_atomically

KEY_FILE = "secret.key"
# A key is random, so one quick hash makes a cipher's key of it. A word that was chosen is not.
_LEAST_CHARACTERS = 32
_OF_THIS_PROCESS = Fernet(Fernet.generate_key())


class Key:
    """A site's key. Until it is read from its file, it is a random one of this process."""

    def __init__(self, file: Path | None) -> None:
        self.file = file
        self._cipher = _OF_THIS_PROCESS

    def read(self) -> str | None:
        """Read the key from its file, or say why that holds none."""
        if self.file is None:
            return None
        try:
            text = self.file.read_text("utf-8-sig", "replace").strip()
        except FileNotFoundError:
            return f"the key {self.file} is missing"
        if len(text) < _LEAST_CHARACTERS:
            return f"the key {self.file} has fewer than {_LEAST_CHARACTERS} characters"
        self._cipher = Fernet(base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()))
        return None

    def read_or_make(self) -> None:
        """Read the key, or make one. Nothing may be stored yet that another key has encrypted."""
        if self.file and not (self.file.exists() and self.file.stat().st_size):
            try:
                write_atomically(self.file, f"{secrets.token_hex(32)}\n".encode(), 0o600)
                # A power cut must not keep what the key has encrypted, and lose the key's name.
                folder = os.open(self.file.parent, os.O_RDONLY)
                try:
                    os.fsync(folder)
                finally:
                    os.close(folder)
            except OSError as error:
                raise InputError(f"the key {self.file} cannot be made: {error.strerror}") from None
        if problem := self.read():
            raise InputError(f"{problem}: delete it to have one made")

    def encrypt(self, text: str) -> str:
        return self._cipher.encrypt(text.encode()).decode()

    def decrypt(self, token: str) -> str:
        try:
            return self._cipher.decrypt(token.encode()).decode()
        except InvalidToken:
            raise locked_out(f"the key {self.file} does not fit") from None

    def fits(self, token: str) -> bool:
        try:
            self._cipher.decrypt(token.encode())
        except InvalidToken:
            return False
        return True


def locked_out(why: str) -> InputError:
    return InputError(
        f"the stored passwords cannot be read, since {why}. Put back this site's {KEY_FILE}, "
        "which each backup holds, or name it with --key-file. If it is lost for good, run "
        "`plumewatch forget-secrets`, and enter the cameras' URLs and the channels again"
    )
