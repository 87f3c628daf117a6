"""Saving a method's rings while it trains, so that a checkpoint need not wait for them.

Rows leave the worker in segments, each named by its checksum. A snapshot lists the segments that
are still alive, and holds only the rows since the last.
"""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import safetensors.numpy

from covey.data.ring import RingBuffer
from covey.runtime.job import Segment, Send
from covey.utils.heartbeat import heartbeat

_SEGMENT_BYTES = 4 << 20


class RingStream:
    def __init__(self, ring: RingBuffer, worker: int, send: Send) -> None:
        self._ring, self._worker, self._send = ring, worker, send
        self._length = max(1, _SEGMENT_BYTES // ring.row_bytes)
        self._sent = 0
        self._segments: list[tuple[int, str]] = []
        """The number of each one's first row, and its name."""

    def send_segments(self) -> None:
        ring = self._ring
        self._sent = max(self._sent, ring.oldest)
        while ring.count - self._sent >= self._length:
            content = safetensors.numpy.save(ring.read(self._sent, self._sent + self._length))
            name = hashlib.sha256(content).hexdigest()
            self._send([Segment(self._worker, name, content)])
            self._segments.append((self._sent, name))
            self._sent += self._length

    def snapshot(self) -> dict[str, Any]:
        ring = self._ring
        self.send_segments()
        while len(self._segments) > 1 and self._segments[1][0] <= ring.oldest:
            del self._segments[0]
        return {
            "segments": [name for _, name in self._segments],
            "first_rows": [first for first, _ in self._segments],
            "sent": self._sent,
            "tail": ring.read(self._sent, ring.count),
        }

    def restore(self, saved: Mapping[str, Any], read_segment: Callable[[str], bytes]) -> None:
        ring = self._ring
        self._segments = list(zip(saved["first_rows"], saved["segments"], strict=True))
        for ring.count, name in self._segments:
            ring.append(safetensors.numpy.load(read_segment(name)))
            heartbeat.beat(starting=True)
        ring.count = self._sent = saved["sent"]
        ring.append(saved["tail"])
