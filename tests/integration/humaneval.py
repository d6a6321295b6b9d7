"""humaneval.py FILE whole|emptied COMMAND...: feeds each problem's program to COMMAND.

Prints how many passed, how many failed in Python, and how many ended in any other way.
"""

import collections
import gzip
import json
import subprocess
import sys


def program(problem, emptied):
    body = "    pass\n" if emptied else problem["canonical_solution"]
    return f"{problem['prompt']}{body}\n{problem['test']}\ncheck({problem['entry_point']})\n"


def outcome(text, command):
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return "passed"
    if result.returncode == 1 and ", in check\n" in result.stderr:
        return "failed"
    print(result.returncode, result.stderr, file=sys.stderr)
    return "other"


def main(path, form, *command):
    with gzip.open(path) as lines:
        counts = collections.Counter(
            outcome(program(json.loads(line), form == "emptied"), command) for line in lines
        )
    print(*(f"{name}={counts[name]}" for name in ("passed", "failed", "other")))


main(*sys.argv[1:])
