"""page.py PAGE: copies the benchmark's output from stdin to stdout, and its figures into PAGE.

In both, a block of figures is a marker such as `<!-- bench: size -->` and the paragraph or table
after it.  A longer block ends with `<!-- end -->`.
"""

import re
import sys
from pathlib import Path

BLOCK = re.compile(
    r"^(<!-- bench: \w+ -->)\n\n(?:(?:(?!<!--).*\n)*<!-- end -->\n|(?:.+\n)+)", re.MULTILINE
)


def main():
    page, output = Path(sys.argv[1]), ""
    for line in sys.stdin:
        print(line, end="", flush=True)
        output += line
    measured = {block[1]: block[0] for block in BLOCK.finditer(output)}
    page.write_text(BLOCK.sub(lambda old: measured.get(old[1], old[0]), page.read_text()))


if __name__ == "__main__":
    main()
