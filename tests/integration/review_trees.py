"""Random directory trees and edits, for the property tests of `workspace diff` and `apply`.

review_trees.py edit SEED STEPS    edits the working directory at random
review_trees.py list [--empty]     prints what git knows of it; with --empty, directories too
"""

import hashlib
import os
import random
import shutil
import stat
import sys

NAMES = [
    b"a",
    b"b",
    b"c",
    b"d.txt",
    b"with space",
    b'q"uote',
    b"back\\slash",
    b"tab\t",
    b"new\nline",
]
NAMES += [b"\xff\xfe", "é".encode(), b"-dash", b" lead", b"trail ", b"*"]
LINES = [b"one\n", b"two\n", b"\n", b"--- a/x\n", b"+++ b/x\n", b"@@ -1 +1 @@\n", b"crlf\r\n"]
LINES += [b"\\ No newline at end of file\n", b"\xe9\n", b"trailing \n", b"no newline"]


def entries():
    """Returns the sorted paths below the working directory, following no symbolic link."""
    return sorted(
        os.path.join(top, name) for top, dirs, files in os.walk(b".") for name in dirs + files
    )


def content(rng):
    if rng.random() < 0.25:
        return b"\0" + rng.randbytes(rng.choice([0, 3, 51, 52, 53, 200000]))
    return b"".join(rng.choices(LINES, k=rng.choice([0, 1, 5, 60])))


def remove(path):
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def edit_once(rng):
    found = entries()
    files = [path for path in found if stat.S_ISREG(os.lstat(path).st_mode)]
    directories = [path for path in [b".", *found] if stat.S_ISDIR(os.lstat(path).st_mode)]
    new = os.path.join(rng.choice(directories), rng.choice(NAMES))
    old, file = rng.choice(found or [new]), rng.choice(files) if files else None
    action = rng.choice("create create create mkdir mkdir link edit edit chmod touch".split() * 2
                        + "remove rename rename rename hard".split())  # fmt: skip

    if action in ("create", "mkdir", "link"):
        if os.path.isdir(new) and rng.random() < 0.7:
            return
        remove(new)
    if action == "create":
        with open(new, "wb") as out:
            out.write(content(rng))
    elif action == "mkdir":
        os.mkdir(new)
    elif action == "link":
        # No loops: git cannot apply even its own patch that replaces one by a directory.
        os.symlink(rng.choice([b"/etc/passwd", b"../up", b"a\nb", b"."]), new)
    elif action == "remove":
        remove(old)
    elif action == "rename" and found and not os.path.lexists(new):
        if not new.startswith(old + b"/"):
            shutil.move(os.fsdecode(old), os.fsdecode(new))
    elif action == "hard" and file and not os.path.lexists(new):
        os.link(file, new)
    elif action == "chmod" and file:
        os.chmod(file, rng.choice([0o644, 0o755, 0o600]))
    elif action == "touch" and file:
        os.utime(file)
    elif action == "edit" and file:
        with open(file, "r+b") as out:
            lines = out.readlines()
            at = rng.randint(0, len(lines))
            lines[at : at + rng.randint(0, 2)] = rng.choices(LINES, k=rng.randint(0, 2))
            out.seek(0)
            out.write(b"".join(lines))
            out.truncate()


def describe(path):
    mode = os.lstat(path).st_mode
    if stat.S_ISLNK(mode):
        return os.readlink(path)
    if stat.S_ISDIR(mode):
        return "directory"
    with open(path, "rb") as file:
        return bool(mode & stat.S_IXUSR), hashlib.sha256(file.read()).hexdigest()


def main():
    if sys.argv[1] == "edit":
        rng = random.Random(int(sys.argv[2]))
        for _ in range(int(sys.argv[3])):
            edit_once(rng)
        return
    for path in entries():
        if (description := describe(path)) != "directory" or "--empty" in sys.argv:
            print(ascii(path), description)


main()
