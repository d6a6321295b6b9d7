"""Parses the runtime's --help output into its commands and options."""

import re
import subprocess
from dataclasses import dataclass, field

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
    subcommands: list["Command"] = field(default_factory=list)

    @property
    def all_options(self) -> list[Option]:
        """Returns its options and those of its subcommands, each name once."""
        inner = [option for command in self.subcommands for option in command.options]
        first_of_each = {option.name: option for option in reversed(self.options + inner)}
        return list(first_of_each.values())[::-1]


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
    details = [paragraph for paragraph in details if not paragraph.startswith("Commands:")]
    operands = synopsis.partition("[OPTIONS]")[2].strip()
    return Command(name, operands, summary.removesuffix("."), details, options)


def read(runtime: list[str]) -> Program:
    """Runs the command line `runtime` to get the help of every command, and parses it."""

    def ask(*arguments: str) -> str:
        return subprocess.check_output([*runtime, *arguments], text=True)

    def commands_in(text: str, *above: str) -> list[Command]:
        found = []
        for line in text.partition("\nCommands:\n")[2].split("\n\n")[0].splitlines():
            words = [*above, line.split()[0]]
            own_text = ask("help", *words)
            found.append(parse_command(" ".join(words), own_text))
            found[-1].subcommands = commands_in(own_text, *words)
        return found

    overview = ask("--help")
    top = parse_command("", overview)
    return Program(ask("--version").split()[2], top.summary, top.options, commands_in(overview))
