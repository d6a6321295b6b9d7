"""precompile.py FILE: prints a program that runs FILE, from bytecode if the Python matches.

Every warm sandbox starts with start.py, and Python keeps no bytecode for a main program.
"""

import importlib.util
import marshal
import sys
from pathlib import Path

source = Path(sys.argv[1]).read_bytes()
bytecode = marshal.dumps(compile(source, "<string>", "exec"))
# The last line is short, since it appears in printed stack traces.
print(f"""import _frozen_importlib_external as loader, marshal
is_ours = loader.MAGIC_NUMBER == {importlib.util.MAGIC_NUMBER!r}
program = marshal.loads({bytecode!r}) if is_ours else {source!r}
exec(program)""")
