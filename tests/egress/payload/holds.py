"""holds.py PID...: prints the names of the processes whose memory holds the text on stdin."""

import contextlib
import sys
from pathlib import Path

LARGEST_REGION = 1 << 28  # a sanitizer maps terabytes


def holds(pid, text):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, permissions, *_ = line.split()
            start, end = (int(number, 16) for number in span.split("-"))
            with contextlib.suppress(OSError, OverflowError):
                memory.seek(start)
                searched = "w" in permissions and end - start < LARGEST_REGION
                if searched and text in memory.read(end - start):
                    return True
    return False


wanted = sys.stdin.buffer.read().strip()
found = [pid for pid in sys.argv[1:] if holds(pid, wanted)]
print(*sorted({Path(f"/proc/{pid}/comm").read_text().strip() for pid in found}))
