"""Generates the completions for bash, zsh and fish.

The placeholder in --help, such as DIR or FILE, decides which kind of completion a value gets.
"""

import re
from pathlib import Path
from shlex import quote
from string import Template

from usage import Command, Option, Program

NAMES = "sbx-runtime sbx-runtime-strict sbx-runtime-build"


def of_value(option: Option) -> str:
    """Returns how to complete an option's value: "files", "folders", "nothing" or "words A B"."""
    if option.name == "profile":
        return "words strict build oci"
    if "|" in option.value:
        return "words " + option.value.replace("|", " ")
    if option.value == "DIR":
        return "folders"
    return "files" if option.value in ("FILE", "PATH", "SRC:DST") else "nothing"


def of_operand(command: Command) -> str:
    """Returns how to complete the first operand: as of_value(), or "containers" or "programs"."""
    if command.subcommands:
        return "words " + " ".join(inner.name.split()[-1] for inner in command.subcommands)
    if command.operands.startswith("ID"):
        is_new = any(option.name == "bundle" for option in command.options)
        return "nothing" if is_new else "containers"
    if words := re.findall(r"(?:^|\| )([a-z]+)", command.operands):
        return "words " + " ".join(words)
    if "COMMAND" in command.operands:
        return "programs"
    return "files" if "FILE" in command.operands else "nothing"


def bash(program: Program) -> str:
    """Returns the bash completion script, which is completion.bash with its table filled in."""
    names = " ".join(command.name for command in program.commands)
    scopes = [("", program.options, f"words {names}")]
    scopes += [(each.name, each.all_options, of_operand(each)) for each in program.commands]
    rows = []
    for name, options, operand in scopes:
        flags = " ".join(f"--{option.name}" for option in options)
        rows += [f"['{name} operand']={quote(operand)}", f"['{name} options']='words {flags}'"]
        rows += [
            f"['{name} {spelling}']={quote(of_value(option))}"
            for option in options
            for spelling in option.spellings
            if option.value
        ]
    text = Path(__file__).with_name("completion.bash").read_text().rstrip()
    return text.replace("# TABLE", "\n\t\t".join(rows))


ZSH = Template("""#compdef $names
# Generated from the runtime's --help.

_sbx_runtime_containers() {
	compadd -- $${(f)"$$(sbx-runtime list --quiet 2>/dev/null)"}
}

local context state state_descr line
local -A opt_args
local -a commands=(
	$commands
)

_arguments $options ': :{_describe command commands}' '*:: :->command' && return
case $$state:$$words[1] in
$cases
esac""")


def zsh_action(kind: str) -> str:
    """Returns the _arguments action for a kind of completion."""
    return {
        "files": "_files",
        "folders": "_files -/",
        "nothing": " ",
        "containers": "_sbx_runtime_containers",
        "programs": "_command_names -e",
    }.get(kind, f"({kind.removeprefix('words ')})")


def zsh_options(options: list[Option]) -> str:
    """Returns the _arguments specifications of `options`."""

    def plain(text: str) -> str:
        return re.sub(r"[][:\\]", r"\\\g<0>", text)

    specs = []
    for option in options:
        value = f":{plain(option.value)}:{zsh_action(of_value(option))}" if option.value else ""
        for spelling in option.spellings:
            joint = "=" if option.value and spelling.startswith("--") else ""
            specs.append(quote(f"*{spelling}{joint}[{plain(option.help)}]{value}"))
    return " \\\n\t".join(specs)


def zsh(program: Program) -> str:
    """Returns the zsh completion script."""
    commands = [quote(f"{command.name}:{command.summary}") for command in program.commands]
    cases = [
        f"command:{command.name}) _arguments -S {zsh_options(command.all_options)} "
        f"{quote(': :' + zsh_action(of_operand(command)))} '*: :_files' ;;"
        for command in program.commands
    ]
    return ZSH.substitute(
        names=NAMES,
        commands="\n\t".join(commands),
        options=zsh_options(program.options),
        cases="\n".join(cases),
    )


def fish_action(kind: str) -> str:
    """Returns the arguments of fish's `complete` for a kind of completion."""
    return {
        "files": "-F",
        "folders": "-a '(__fish_complete_directories)'",
        "nothing": "",
        "containers": "-a '(sbx-runtime list --quiet 2>/dev/null)'",
        "programs": "-a '(__fish_complete_command)'",
    }.get(kind, f"-a {quote(kind.removeprefix('words '))}")


def fish_option(option: Option) -> str:
    """Returns the arguments of fish's `complete` that describe `option`."""
    letter = f"-s {option.letter} " if option.letter else ""
    kind = of_value(option)
    value = f"{'-r' if kind == 'files' else '-x'} {fish_action(kind)} " if option.value else ""
    return f"{letter}-l {option.name} {value}-d {quote(option.help)}"


def fish(program: Program) -> str:
    """Returns the fish completion script."""
    names = " ".join(command.name for command in program.commands)
    at_top = "-n 'not __fish_seen_subcommand_from $__sbx_runtime_commands'"
    rules = ["-f"] + [f"{at_top} {fish_option(option)}" for option in program.options]
    for command in program.commands:
        inside = f"-n '__fish_seen_subcommand_from {command.name}'"
        rules.append(f"{at_top} -a {command.name} -d {quote(command.summary)}")
        rules.append(f"{inside} {fish_action(of_operand(command))}")
        rules += [f"{inside} {fish_option(option)}" for option in command.all_options]
    head = ["# Generated from the runtime's --help.", f"set -g __sbx_runtime_commands {names}"]
    return "\n".join(head + [f"complete -c sbx-runtime {rule}".rstrip() for rule in rules])
