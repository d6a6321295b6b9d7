"""Measures what one case of a compiled program costs, beside a `sandbox` and a bare run of it.

A case's cost is the difference between a request with many cases and one with a single case,
divided by the number of further cases.  So it leaves out compiling and starting the pool.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from measure import Contender, Cost, measure

PROGRAM = r"""
#include <stdio.h>
int main(int argc, char **argv) {
    int a = 0, b = 0;
    if (argc > 1 && !fopen(argv[1], "w")) return 1;
    if (scanf("%d %d", &a, &b) > 0) printf("%d\n", a + b);
}
"""
CASE = {"stdin": "1 2\n", "expected_stdout": "3\n"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--cases", type=int, default=200)
    arguments = parser.parse_args()
    count = arguments.cases

    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        directory.chmod(0o755)
        program = directory / "main"
        compiler = ["gcc", "-O2", "-x", "c", "-o", program, "-"]
        subprocess.run(compiler, input=PROGRAM, text=True, check=True)
        runtime = Contender("sbx-runtime", directory, arguments.runtime)
        bare = Contender("bare", directory, program)

        def request(cases, *args):
            path = directory / f"request-{cases}-{len(args)}"
            fields = {"language": "c", "code_script": PROGRAM, "args": args}
            path.write_text(json.dumps(fields | {"cases": [CASE] * cases}))
            answer = subprocess.check_output([arguments.runtime, "batch", path])
            assert json.loads(answer)["passed"] == cases, answer
            return lambda: runtime.call("batch", "--jobs=1", path)

        def repeat(contender, *words):
            def job():
                contender.output.write_text("")
                contender.call_many([words] * count, 1)

            return job

        jobs = {
            "one": request(1),
            "A case": request(count + 1),
            "A case that writes a file": request(count + 1, "file"),
            "`sandbox`": repeat(runtime, "sandbox", "--ro-bind", program, "--", program),
            "No sandbox": repeat(bare),
        }
        costs = dict(zip(jobs, measure(list(jobs.values()), lambda job: job(), arguments.rounds)))

    first = costs.pop("one")
    for name, cost in costs.items():
        start = first if name.startswith("A case") else Cost(0, 0)
        costs[name] = Cost((cost.wall - start.wall) / count, (cost.cpu - start.cpu) / count)
    sandbox = costs["`sandbox`"]
    print("| A C program that adds two numbers | ms | CPU ms | Share of a `sandbox` (of its CPU) |")
    print("|---|---|---|---|")
    for name, cost in costs.items():
        shares = f"{cost.wall / sandbox.wall:.2f} ({cost.cpu / sandbox.cpu:.2f})"
        print(f"| {name} | {cost.wall:.2f} | {cost.cpu:.2f} | {shares} |")


if __name__ == "__main__":
    main()
