"""Splits the tiers into the tasks that schedule.py runs."""

import re
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(eq=False)
class Task:
    """One command, run from the top of the source tree."""

    name: str
    command: list[str]
    seconds: int  # a rough duration, which only decides the order
    needs: list["Task"] = field(default_factory=list)  # the tasks that must succeed first
    env: dict[str, str] = field(default_factory=dict)
    tier: str | None = None  # None for a task that prepares something and prints no TAP
    in_default_set: bool = True
    downloads: bool = False  # mostly waits for the network, and so takes no slot


CONFIGURE = Task("generate configure", ["tests/lib/build", "configure"], 5)
BUILDS = {
    name: Task(f"build {name}", ["tests/lib/build", name], 60, [CONFIGURE])
    for name in ("release", "sanitized")
}

# The bats files that take much longer than the others, with their rough seconds.
LONG_FILES = {
    "egress/lifecycle.bats": 45,
    "integration/batch.bats": 30,
    "integration/humaneval.bats": 20,
    "integration/reported.bats": 20,
    "integration/serve.bats": 20,
    "integration/verdicts.bats": 20,
}


def download(tier, seconds):
    """Returns the task that fetches a tier's tools into the cache."""
    return Task(
        f"download for {tier}", [f"tests/{tier}/run", "--download"], seconds, downloads=True
    )


def test(tier, *arguments, seconds, build="release", needs=(), env=None, in_default_set=True):
    """Returns a task that runs tests/TIER/run.  With build=None, it does not wait for a build."""
    env = env or {}
    words = [tier, *(Path(argument).name for argument in arguments)]
    words += [f"{name}={value}" for name, value in env.items()]
    return Task(
        name=" ".join(words) + (", sanitized" if build == "sanitized" else ""),
        command=[f"tests/{tier}/run", *arguments],
        seconds=seconds,
        needs=[*needs, *([BUILDS[build]] if build else [])],
        env={"SBX_BUILD": str(Path("build", build or "release").absolute()), **env},
        tier=tier,
        in_default_set=in_default_set and build != "sanitized",
    )


def lint():
    yield test("lint", "clang-tidy", seconds=60, build=None)
    yield test("lint", "clang-format", "shellcheck", seconds=20, build=None)
    yield test("lint", "python", seconds=5, build=None, needs=[download("lint", 10)])
    yield test("lint", "layers", seconds=2)


def unit():
    yield test("unit", seconds=2)
    yield test("unit", seconds=15, build="sanitized")


def each_file(tier):
    """Yields a task for each of the tier's bats files, with each build."""
    for path in sorted(Path("tests", tier).glob("*.bats")):
        seconds = LONG_FILES.get(f"{tier}/{path.name}", 5)
        for build in BUILDS:
            yield test(tier, str(path), seconds=seconds, build=build)


def files_for_levels():
    """Returns the bats files that have tests for the levels gvisor and microvm too."""
    tagged = re.compile(r"^# bats \w+_tags=.*\blevels\b", re.MULTILINE)
    paths = sorted(Path("tests").glob("*/*.bats"))
    return [str(path) for path in paths if tagged.search(path.read_text())]


def isolation(levels):
    backends = download("isolation", 20)
    for level in levels:
        options = {"needs": [backends], "in_default_set": level != "microvm", "seconds": 40}
        yield test("isolation", "tests/isolation/contract.bats", env={"LEVEL": level}, **options)
        if level != "process":
            yield test("isolation", f"tests/isolation/{level}.bats", **options)
        if level in ("gvisor", "microvm"):
            options["in_default_set"] = False
            yield test("isolation", "--newer", env={"LEVEL": level}, **options)
            for path in files_for_levels():
                yield test("isolation", "--shared", path, env={"LEVEL": level}, **options)


def pool():
    quick = test("pool", seconds=90, needs=[download("pool", 40)])
    yield quick
    # Both install the package in the same place, so they run in turn.
    yield test("pool", "--slow", seconds=20, needs=[quick], in_default_set=False)


def api():
    needs = [download("api", 60)]
    yield test("api", seconds=60, needs=needs)
    yield test("api", "--slow", seconds=90, needs=needs, in_default_set=False)
    yield test("api", "--gvisor", seconds=90, needs=needs, in_default_set=False)


def engines():
    needs = [download("engines", 60)]
    env = {"SBX_ISOLATION": "process gvisor wasm"}
    yield test("engines", seconds=300, needs=needs, env=env)
    yield test("engines", "--package", seconds=100, needs=[*needs, PACKAGE], in_default_set=False)
    yield test("engines", "--images", seconds=100, needs=needs, env=env, in_default_set=False)
    yield test("engines", "--newer", seconds=300, needs=needs, env=env, in_default_set=False)


def toolchains():
    needs = [download("toolchains", 30)]
    for path in sorted(Path("tests/toolchains").glob("*.bats")):
        yield test("toolchains", str(path), seconds=90, needs=needs)


PACKAGE = Task("build the Debian package", ["tests/release/package"], 60)


def release():
    for suite in ("install", "hardening"):
        yield test("release", suite, seconds=30, needs=[PACKAGE])
    yield test("release", "manual", seconds=10)
    for suite in ("dist", "cross", "minimal", "quickstart"):
        yield test("release", suite, seconds=80)


def every_test(levels):
    """Returns the tasks of all tiers, with the isolation tier limited to `levels`."""
    return [
        *lint(),
        *unit(),
        test("fuzz", seconds=60),
        *each_file("integration"),
        *each_file("egress"),
        *pool(),
        *api(),
        *isolation(levels),
        test("faults", seconds=200),
        test("faults", "reviews", seconds=40, in_default_set=False),
        test("upgrade", seconds=30),
        *engines(),
        test("languages", seconds=40, needs=[download("languages", 120)]),
        *toolchains(),
        *release(),
        test("guest", seconds=1000),
    ]
