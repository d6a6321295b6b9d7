"""terminal.py ROWS COLUMNS COMMAND...: runs it on a terminal whose input stays open."""

import os
import pty
import sys
import termios

pid, terminal = pty.fork()
if pid == 0:
    termios.tcsetwinsize(0, (int(sys.argv[1]), int(sys.argv[2])))
    os.execvp(sys.argv[3], sys.argv[3:])
try:
    while data := os.read(terminal, 4096):
        sys.stdout.buffer.write(data)
except OSError:  # how Linux says that the other end is closed
    pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
