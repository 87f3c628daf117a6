"""The pieces of replay on disk. Checkpoints share them, and each is named by its checksum."""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covey.storage.files import write_atomically, writing
from covey.utils.disk import patiently

_SUFFIX = ".safetensors"


@dataclass(frozen=True)
class SegmentStore:
    path: Path

    def write(self, name: str, content: bytes) -> None:
        write_atomically(self._file(name), content)

    def read(self, name: str) -> bytes:
        content = self._file(name).read_bytes()
        if hashlib.sha256(content).hexdigest() != name:
            raise ValueError(f"the checksum of {self._file(name)} does not match")
        return content

    def keep_only(self, names: Collection[str]) -> None:
        for file in list(self.path.glob(f"*{_SUFFIX}")):
            if file.stem not in names and re.fullmatch("[0-9a-f]{64}", file.stem):
                with writing(file):
                    patiently(file.unlink)

    def _file(self, name: str) -> Path:
        return self.path / f"{name}{_SUFFIX}"


def segments_in(snapshot: Mapping[str, Any]) -> Iterator[str]:
    for ring in snapshot.get("appended", {}).values():
        yield from ring["segments"]
