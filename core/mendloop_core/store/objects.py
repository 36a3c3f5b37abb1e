"""Named objects in a folder or an S3 bucket, through obstore. Each may raise `BlobsUnavailable`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from mendloop_core.blob_url import AWS_CREDENTIALS
from mendloop_core.errors import BlobsMisconfigured, BlobsUnavailable
from mendloop_core.secrets import MASK, hide_secrets
from mendloop_core.text import one_line

_SILENCE = timedelta(seconds=10)
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_ADDRESS = re.compile(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[\w./-]*)?", re.ASCII)
_OBJECT_PATH = re.compile(r"/[0-9a-f]{64}-\S+")
_XML_ERROR = re.compile(r"(?s)(?:<\?xml.*?)?<Error>.*?<Code>(\w+)</Code>.*")


class Objects:
    def __init__(self, url: str) -> None:
        self._url = url

    def _client(self) -> LocalStore | S3Store:
        raise NotImplementedError

    def size(self, name: str) -> int | None:
        with self._asking(), suppress(FileNotFoundError):
            return self._client().head(name)["size"]
        return None

    def get(self, name: str) -> bytes | None:
        with self._asking(), suppress(FileNotFoundError):
            return self._client().get(name).bytes().to_bytes()
        return None

    def put(self, name: str, data: bytes) -> None:
        with self._asking():
            # An upload in several parts that is cut off would stay, and no listing shows it.
            self._client().put(name, data, use_multipart=False)

    def names(self) -> Iterator[str]:
        with self._asking():
            for page in self._client().list():
                yield from (each["path"] for each in page)

    def delete(self, name: str) -> None:
        with self._asking(), suppress(FileNotFoundError):
            self._client().delete(name)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            cause = _cause_of(error)
        else:
            return
        # Raised out here, so that it does not carry a reply in which the server repeats a key.
        raise BlobsUnavailable(
            f"cannot use the blob store {self._url} (MENDLOOP_BLOB_URL): {cause}"
        )


class Bucket(Objects):
    def __init__(self, url: str, prefix: str) -> None:
        super().__init__(url)
        # With no keys, obstore would go and ask a cloud's metadata address for some.
        if unset := [name for name in AWS_CREDENTIALS[:2] if not os.environ.get(name)]:
            raise BlobsMisconfigured(
                f"MENDLOOP_BLOB_URL is {url}, which needs {' and '.join(unset)}"
            )
        for name in _ENDPOINTS:  # obstore panics at one that it cannot parse.
            if name in os.environ and not _ADDRESS.fullmatch(os.environ[name]):
                raise BlobsMisconfigured(
                    f"{name} should be http(s)://HOST:PORT, for MENDLOOP_BLOB_URL"
                )
        with self._asking():
            self._bucket = S3Store.from_url(
                f"{url}/{prefix}",
                client_options={
                    "allow_http": True,  # Only if the endpoint that the user gives says so.
                    "connect_timeout": _SILENCE / 2,
                    "timeout": _SILENCE * 6,
                },
                retry_config={"max_retries": 2, "retry_timeout": _SILENCE},
            )

    def _client(self) -> S3Store:
        return self._bucket


class Folder(Objects):
    def __init__(self, url: str, path: Path, made: str) -> None:
        """`made` says where, as in "made on the host ci-1"."""
        super().__init__(url)
        self._path, self._made = path, made

    def make(self) -> bool:
        """Returns whether the folder that the URL names was missing too."""
        with self._asking():
            was_missing = not self._path.parent.exists()
            self._path.mkdir(parents=True, exist_ok=True)
            _sync(self._path.parent)
        return was_missing

    def _client(self) -> LocalStore:
        if not self._path.is_dir():
            raise OSError(
                f"{self._path} is missing here. It was {self._made}, and all hosts must mount "
                "that folder. If it is lost, make it again."
            )
        return LocalStore(self._path)

    def put(self, name: str, data: bytes) -> None:
        super().put(name, data)
        with self._asking():  # obstore leaves the file in the system's cache.
            _sync(self._path / name)
            _sync(self._path)

    # obstore neither lists nor deletes the file NAME#1, which a write that was cut off leaves.

    def names(self) -> Iterator[str]:
        with self._asking():
            yield from (file.name for file in self._path.iterdir())

    def delete(self, name: str) -> None:
        with self._asking():
            (self._path / name).unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _cause_of(error: Exception) -> str:
    """Of a server's reply only the code is kept, since the rest may quote the request."""
    said = _XML_ERROR.sub(r"\1", str(error).partition("\n\nDebug source:")[0])
    said = _OBJECT_PATH.sub("", said)
    for value in filter(None, map(os.environ.get, AWS_CREDENTIALS)):
        said = said.replace(value, MASK)
    return one_line(hide_secrets(said), 500)
