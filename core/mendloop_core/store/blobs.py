"""Blobs by hash: in the store, or, if large, in the folder or bucket of `MENDLOOP_BLOB_URL`.

For a blob that is outside, the store keeps a pointer, which jobs own as they would the blob. It is
stored before its object is written, and names the object by a random token. So an object that no
pointer names will never be wanted again, and can be removed whatever is being submitted meanwhile.
"""

import logging
import re
import socket
from hashlib import sha256
from secrets import token_hex
from typing import TYPE_CHECKING

from mendloop_core.blob_url import folder_in
from mendloop_core.errors import BlobsMisconfigured, MendloopError
from mendloop_core.store import Store

if TYPE_CHECKING:
    from mendloop_core.store.objects import Objects

LARGE_BYTES = 8 << 10
SHARE_IT = "Check its spelling and its mount: every producer and worker must see the same folder."
_TOPIC, _DAMAGED = "blobs", "damaged"
_DOUBT_SECONDS = 3 * 86_400
_OBJECT = re.compile(r"(?P<digest>[0-9a-f]{64})-(?P<token>[0-9a-f]+)(#\d+)?")


class BlobStore:
    def __init__(self, store: Store, url: str | None = None) -> None:
        self._store, self._url = store, url
        self._opened: dict[str, Objects] = {}
        self.has_made_the_folder = False

    def put(self, owner: str, data: bytes) -> str:
        """Store `data` and return its digest. A large blob that is there is not sent again."""
        digest = sha256(data).hexdigest()
        if len(data) >= LARGE_BYTES and self._url:
            self._put_outside(owner, digest, data)
        elif len(data) < LARGE_BYTES or not self._store.own_blob(owner, digest):
            self._store.put_blob(owner, digest, data)
        return digest

    def get(self, digest: str) -> bytes | None:
        """None if no job owns such a blob."""
        if (data := self._store.get_blob(digest)) is not None:
            return data
        if not (pointer := self._pointer(digest)):
            return None
        token, url = pointer
        # Under another URL too: the folder may be mounted elsewhere, or the objects were moved.
        data = self._objects.get(f"{digest}-{token}") if self._url else None
        if data is not None and sha256(data).hexdigest() == digest:
            return data
        if self._pointer(digest) != pointer:  # A prune has come in between.
            return self.get(digest)
        if url == self._url:
            if data is not None:  # Or the next submission would take it for whole, by its size.
                self._objects.delete(f"{digest}-{token}")
                self._store.set_note(_TOPIC, _DAMAGED, str(self._store.now()))
            raise MendloopError(
                f"{url} (MENDLOOP_BLOB_URL) has lost or damaged the blob {digest}. "
                "Submit the job again, which stores it anew."
            )
        raise BlobsMisconfigured(
            f"the job's data is kept in {url}, and here MENDLOOP_BLOB_URL is "
            f"{self._url or 'not set'}. Give producers and workers the same MENDLOOP_BLOB_URL."
        )

    def has_job(self, job_id: str) -> bool:
        return self._store.read(job_id) is not None

    def remove_unowned(self) -> None:
        """Remove the outside objects whose pointers have gone with their last owners."""
        if not self._url:
            return
        objects = self._objects
        for name in objects.names():
            if found := _OBJECT.fullmatch(name):
                pointer = self._pointer(found["digest"])
                if not pointer or pointer[0] != found["token"]:
                    objects.delete(name)

    def probe(self) -> None:
        """Write, read, list and delete an object outside, or raise why that cannot be done."""
        owner = token_hex(6)
        try:
            digest = self.put(owner, owner.encode() * LARGE_BYTES)
            self.get(digest)
            next(self._objects.names(), None)
            if pointer := self._pointer(digest):
                self._objects.delete(f"{digest}-{pointer[0]}")
        finally:
            self._store.delete(owner, 0, {})

    def _put_outside(self, owner: str, digest: str, data: bytes) -> None:
        objects = self._objects
        self._store.put_blob(owner, _pointer_to(digest), f"{token_hex(8)} {self._url}".encode())
        # An earlier pointer stays as it was, and its writer may have died before the object.
        pointer = self._pointer(digest)
        if pointer:
            name = f"{digest}-{pointer[0]}"
            if self._is_in_doubt() or objects.size(name) != len(data):
                objects.put(name, data)

    def _is_in_doubt(self) -> bool:
        """What damaged one object may have damaged others, and each would cost a job to find."""
        found_at = self._store.note(_TOPIC, _DAMAGED)
        return found_at is not None and self._store.now() - float(found_at) < _DOUBT_SECONDS

    def _pointer(self, digest: str) -> tuple[str, str] | None:
        """The object's token, and the URL under which it was first stored."""
        token, _, url = (self._store.get_blob(_pointer_to(digest)) or b"").decode().partition(" ")
        return (token, url) if token else None

    @property
    def _objects(self) -> "Objects":
        """Each store has a prefix of its own, so that none prunes what another's jobs own.

        It is read each time, since a store that was emptied gets a new one.
        """
        if not (prefix := self._store.note(_TOPIC, "prefix")):
            self._store.swap_note(_TOPIC, "prefix", None, f"mendloop-{token_hex(6)}")
            prefix = str(self._store.note(_TOPIC, "prefix"))
        if prefix not in self._opened:
            self._opened[prefix] = self._open(prefix)
        return self._opened[prefix]

    def _open(self, prefix: str) -> "Objects":
        from mendloop_core.store.objects import Bucket, Folder

        assert self._url
        store, url = self._store, self._url
        if not (path := folder_in(url)):
            return Bucket(url, prefix)
        # Only once. If it is missing later, a new one would hide that a disk is not mounted.
        if not (made := store.note(_TOPIC, url)):
            made = f"made on the host {socket.gethostname()}"
            was_missing = Folder(url, path / prefix, made).make()
            store.set_note(_TOPIC, url, made)
            if was_missing:
                self.has_made_the_folder = True
                logging.getLogger("mendloop").warning(
                    "%s did not exist, and was made for MENDLOOP_BLOB_URL. %s", path, SHARE_IT
                )
        return Folder(url, path / prefix, made)


def _pointer_to(digest: str) -> str:
    """Not the digest itself, or a release that knows of no pointers would take one for the data."""
    return f"outside-{digest}"
