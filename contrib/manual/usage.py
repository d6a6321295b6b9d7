"""Parses the runtime's --help output into its commands and options."""

import re
import subprocess
from dataclasses import dataclass

OPTION = re.compile(r"  (?:-(\w), |    )--([\w-]+) (\S*) +(.+)")


@dataclass
class Option:
    letter: str  # "" if the option has no short form
    name: str
    value: str  # the placeholder, such as DIR; "" if the option takes no value
    help: str

    @property
    def spellings(self) -> list[str]:
        """Returns the option's short form, if it has one, and its long form."""
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]


@dataclass
class Command:
    name: str
    operands: str
    summary: str
    details: list[str]  # paragraphs; those that are indented are examples
    options: list[Option]


@dataclass
class Program:
    version: str
    summary: str
    options: list[Option]
    commands: list[Command]


def parse_option(line: str) -> Option:
    """Parses one line of the help's list of options."""
    match = OPTION.fullmatch(line)
    if not match:
        raise ValueError(f"this line of the help is not an option: {line!r}")
    return Option(*match.groups(""))


def parse_command(name: str, text: str) -> Command:
    """Parses the help text of the command `name`."""
    head, _, tail = text.partition("\n\nOptions:\n")
    synopsis, summary, *details = head.split("\n\n")
    options = [parse_option(line) for line in tail.split("\n\n")[0].splitlines()]
    operands = synopsis.partition("[OPTIONS]")[2].strip()
    return Command(name, operands, summary.removesuffix("."), details, options)


def read(runtime: list[str]) -> Program:
    """Runs the command line `runtime` to get the help of every command, and parses it."""

    def ask(*arguments: str) -> str:
        return subprocess.check_output([*runtime, *arguments], text=True)

    overview = ask("--help")
    top = parse_command("", overview)
    listing = overview.split("\nCommands:\n")[1].split("\n\n")[0]
    names = [line.split()[0] for line in listing.splitlines()]
    commands = [parse_command(name, ask("help", name)) for name in names]
    return Program(ask("--version").split()[2], top.summary, top.options, commands)
