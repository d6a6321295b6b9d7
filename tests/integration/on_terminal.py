"""on_terminal.py COMMAND...: runs it on a terminal of 24 by 80, and prints what that shows.

A line of output in CUES makes the user act.  The exit status is the command's, or 99 if it left
the terminal's modes changed.
"""

import contextlib
import fcntl
import os
import pty
import struct
import sys
import termios


def resize(fd, rows, columns):
    fcntl.ioctl(fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


CUES = {
    b"<resize>": lambda fd: resize(fd, 50, 132),
    b"<type>": lambda fd: os.write(fd, b"typed\r"),
    b"<interrupt>": lambda fd: os.write(fd, b"\x03"),
}


def main(command):
    pid, master = pty.fork()
    if pid == 0:
        resize(0, 24, 80)
        modes = termios.tcgetattr(0)
        status = os.spawnvp(os.P_WAIT, command[0], command)
        os._exit(status % 256 if termios.tcgetattr(0) == modes else 99)

    with contextlib.suppress(OSError), open(master, "rb", closefd=False) as screen:
        for line in screen:
            if act := CUES.get(line.strip()):
                act(master)
            else:
                sys.stdout.buffer.write(line.replace(b"\r", b""))
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


sys.exit(main(sys.argv[1:]))
