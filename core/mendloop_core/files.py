"""Reads users' files, and writes them atomically."""

import codecs
import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from secrets import token_hex
from typing import TextIO

from mendloop_core.errors import BadInput, MendloopError


def read_bytes(path: Path, limit: int = 64 << 20) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(data) > limit:
        raise BadInput(f"{path}: larger than the limit of {limit >> 20} MiB")
    return data


def write_whole(path: Path, chunks: Iterable[bytes], *, only_if: bytes | None = None) -> bool:
    """Replace a file atomically, keeping its mode and any symlink to it.

    With `only_if`, a file that no longer holds those bytes is left alone, and the result is False.
    """
    try:
        if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
            with path.open("wb") as stream:
                stream.writelines(chunks)
            return True
        return _replace(path.resolve(), chunks, only_if)
    except OSError as error:
        raise MendloopError(f"cannot write {path}: {error.strerror}") from error


def _replace(target: Path, chunks: Iterable[bytes], only_if: bytes | None) -> bool:
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".mendloop-{token_hex(6)}")
    try:
        with partial.open("xb") as stream:
            stream.writelines(chunks)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        if only_if is not None and target.read_bytes() != only_if:
            return False
        partial.replace(target)
        return True
    finally:
        partial.unlink(missing_ok=True)


def decode(data: bytes, path: Path) -> tuple[str, str]:
    """Return a file's text, and the encoding in which to write it back."""
    encoding = _encoding_of([data])
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not text in UTF-8, UTF-16 or Windows-1252") from None


def open_text(path: Path) -> TextIO:
    """Open a text file of any size for streaming, without translating its line ends."""
    with path.open("rb") as stream:
        encoding = _encoding_of(iter(lambda: stream.read(1 << 20), b""))
    return path.open(encoding=encoding, newline="")


def _encoding_of(blocks: Iterable[bytes]) -> str:
    """Return the Unicode form that the first bytes show, or Windows-1252 if UTF-8 does not fit.

    The detection libraries each lose files that this reads. charset-normalizer takes some short
    Windows-1252 files for UTF-16, chardet takes a file that starts with "BMI," for an image, and
    UnicodeDammit misreads UTF-16 without a byte order mark. All three need the file in memory.
    """
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for number, block in enumerate(blocks):
            if number == 0 and (marked := json.detect_encoding(block)) != "utf-8":
                return marked
            decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"
