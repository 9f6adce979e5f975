"""What a worker has done so far, in memory that outlives it.

A message for each score would cost more than many a function does. So the worker writes to a
mapped file, and its parent reads that now and then, and once more if the worker dies.
"""

import marshal
import mmap
import os
import struct
from typing import Any

_HEAD = struct.Struct("qq")  # where the records end, and how many calls have begun
_FIRST_SIZE = 2**13
_LENGTH_BYTES = 4


class Writer:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._end = _HEAD.size
        self._map_at_least(_FIRST_SIZE)

    def _map_at_least(self, size: int) -> None:
        self._size = 2 * size
        os.ftruncate(self._descriptor, self._size)
        self._memory = mmap.mmap(self._descriptor, self._size)
        self._head = memoryview(self._memory)[: _HEAD.size].cast("q")

    def restart(self) -> None:
        self._end = _HEAD.size

    def begin_call(self) -> None:
        self._head[1] += 1

    def write(self, record: Any) -> None:
        data = marshal.dumps(record)
        data = len(data).to_bytes(_LENGTH_BYTES) + data
        start, end = self._end, self._end + len(data)
        if end > self._size:
            self._map_at_least(end)
        self._memory[start:end] = data
        self._head[0] = self._end = end


class Reader:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._start = _HEAD.size

    def restart(self) -> None:
        """Only while the worker is idle."""
        self._start = _HEAD.size
        os.pwrite(self._descriptor, _HEAD.pack(self._start, 0), 0)

    def read(self) -> tuple[int, list[Any]]:
        """The number of calls that have begun, and the records that are new."""
        end, calls = _HEAD.unpack(os.pread(self._descriptor, _HEAD.size, 0))
        data = os.pread(self._descriptor, end - self._start, self._start)
        records, at = [], 0
        while at < len(data):
            start = at + _LENGTH_BYTES
            at = start + int.from_bytes(data[at:start])
            records.append(marshal.loads(data[start:at]))
        self._start = end
        return calls, records

    def calls(self) -> int:
        return _HEAD.unpack(os.pread(self._descriptor, _HEAD.size, 0))[1]
