"""precompile.py FILE: prints a program that does the same, and that this Python need not compile.

Every warm sandbox starts with start.py, and Python keeps no bytecode for a main program.
"""

import importlib.util
import marshal
import sys
from pathlib import Path

source = Path(sys.argv[1]).read_bytes()
bytecode = marshal.dumps(compile(source, "<string>", "exec"))
# The last line is short, since a stack that is printed shows it.
print(f"""import _frozen_importlib_external as loader, marshal
is_ours = loader.MAGIC_NUMBER == {importlib.util.MAGIC_NUMBER!r}
program = marshal.loads({bytecode!r}) if is_ours else {source!r}
exec(program)""")
