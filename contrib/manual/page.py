"""sbx-runtime(1): the commands and options, set into the text of page.roff."""

import re
from pathlib import Path
from string import Template

from usage import Command, Option, Program


def escape(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-")
    text = re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text).replace("'", r"\(aq")
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def paragraph(text: str) -> str:
    if text.startswith(" "):
        return f".PP\n.EX\n{escape(text)}\n.EE"
    return f".PP\n{escape(text)}"


def option_list(options: list[Option]) -> list[str]:
    entries = []
    for option in options:
        tag = ", ".join(rf"\fB{escape(spelling)}\fR" for spelling in option.spellings)
        if option.value:
            tag += rf" \fI{escape(option.value)}\fR"
        entries.append(f".TP\n{tag}\n{escape(option.help)}")
    return entries


def section(command: Command) -> str:
    options = [option for option in command.options if option.name != "help"]
    title = " ".join(filter(None, [command.name, "[OPTIONS]" * bool(options), command.operands]))
    parts = [f'.SS "{escape(title)}"', f"{escape(command.summary)}."]
    return "\n".join([*parts, *map(paragraph, command.details), *option_list(options)])


def render(program: Program) -> str:
    return Template(Path(__file__).with_name("page.roff").read_text().rstrip()).substitute(
        version=program.version,
        summary=escape(program.summary),
        options="\n".join(option_list(program.options)),
        commands="\n".join(map(section, program.commands)),
    )
