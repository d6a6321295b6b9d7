"""Generates sbx-runtime(1) by inserting the commands and options into page.roff."""

import re
from pathlib import Path
from string import Template

from usage import Command, Option, Program


def escape(text: str) -> str:
    """Returns `text` escaped for roff, with words in backquotes set in bold."""
    text = text.replace("\\", r"\e").replace("-", r"\-")
    text = re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text).replace("'", r"\(aq")
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def paragraph(text: str) -> str:
    """Returns `text` as a roff paragraph, or as an example if it is indented."""
    if text.startswith(" "):
        return f".PP\n.EX\n{escape(text)}\n.EE"
    return f".PP\n{escape(text)}"


def option_list(options: list[Option]) -> list[str]:
    """Returns a tagged roff paragraph for each option."""
    entries = []
    for option in options:
        tag = ", ".join(rf"\fB{escape(spelling)}\fR" for spelling in option.spellings)
        if option.value:
            tag += rf" \fI{escape(option.value)}\fR"
        entries.append(f".TP\n{tag}\n{escape(option.help)}")
    return entries


def section(command: Command) -> str:
    """Returns the roff subsection that describes `command`."""
    options = [option for option in command.options if option.name != "help"]
    title = " ".join(filter(None, [command.name, "[OPTIONS]" * bool(options), command.operands]))
    parts = [f'.SS "{escape(title)}"', f"{escape(command.summary)}."]
    parts += [*map(paragraph, command.details), *option_list(options)]
    return "\n".join([*parts, *map(section, command.subcommands)])


def render(program: Program) -> str:
    """Returns the whole man page."""
    return Template(Path(__file__).with_name("page.roff").read_text().rstrip()).substitute(
        version=program.version,
        summary=escape(program.summary),
        options="\n".join(option_list(program.options)),
        commands="\n".join(map(section, program.commands)),
    )
