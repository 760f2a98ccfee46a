"""Finds the parts of a command that a program will run as code, and the placeholders in them.

It knows the common interpreters and wrappers by name. It cannot see into a script of the owner's.
"""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import dropwhile, pairwise
from typing import NamedTuple

from scheduler import placeholders

MAX_PROGRAMS = 50  # known programs in one command. Past that, all of it counts as code


class Syntax(NamedTuple):
    """Where a program takes its code."""

    code_options: str = ""  # options whose value is code
    value_options: str = ""  # other options that take a value
    operands: int = 0  # that come before the one which is code, such as a host's name
    code_operand: bool = True  # without a code option, an operand is the code or the file to run
    rest_is_code: bool = False  # so is everything after it, because the program joins its arguments
    options_anywhere: bool = False  # options may follow operands
    assignments: bool = False  # `NAME=value` may come before the operands


_SHELL = Syntax(value_options="-o +o -O +O")  # its first operand is a script or, after `-c`, the code
_CLIENT = Syntax(code_operand=False, options_anywhere=True)
_PROGRAMS = {
    "sh bash dash zsh ksh ash fish csh tcsh mksh rbash": _SHELL,
    "python pypy": Syntax("-c -m", "-W -X"),
    "node nodejs bun tsx": Syntax("-e -p --eval --print", "-r --require --import"),
    "deno": Syntax(operands=1),
    "perl ruby": Syntax("-e -E", "-I"),
    "php": Syntax("-r -R -B -E -f", "-d"),
    "lua luajit rscript julia osascript groovy": Syntax("-e -E", "-l"),
    "awk gawk mawk nawk": Syntax("-e -f --source --file", "-F -v"),
    "sed gsed": Syntax("-e -f --expression --file", options_anywhere=True),
    "su runuser script": _CLIENT._replace(code_options="-c --command --session-command"),
    "psql": _CLIENT._replace(code_options="-c -f --command --file"),
    "mysql mariadb mongo mongosh": _CLIENT._replace(code_options="-e --execute --eval"),
    "sqlite duckdb": Syntax("-cmd", operands=1, rest_is_code=True),
    "ssh autossh eval watch parallel tmux pwsh powershell cmd": Syntax(rest_is_code=True),
    # These run the program that their first operand names.
    "env": Syntax("-S --split-string", "-u -C", assignments=True),
    "sudo doas": Syntax(value_options="-u -g -D", assignments=True),
    "nohup setsid exec time nice ionice stdbuf xargs": Syntax(value_options="-n -c -I -P"),
    "timeout chroot taskset": Syntax(value_options="-s -k", operands=1),
    "flock": Syntax("-c --command", "-w -E", operands=1),
}
_SYNTAX = {name: syntax for names, syntax in _PROGRAMS.items() for name in names.split()}
_USUAL_CODE_OPTIONS = ("-c", "-e", "--command", "--eval", "--exec", "--execute")
_ASSIGNMENT = re.compile(r"\w+=")
_SHELL_PIECE = re.compile(r"""'[^']*'?|"(?:\\.|[^"\\])*"?|\\.|\$\{\w+\}|[^\s;&|()`'"\\$]+|.""", re.DOTALL)
_VARIABLE = re.compile(r"\\.|\$\{?CRONBEAT_(?:PARAM_(\w+)|(ITEM)\b)\}?|[{}]")
_KEYWORDS = ("if", "then", "else", "elif", "while", "until", "do", "!")


@lru_cache(maxsize=1024)
def names_in_code(command: str | tuple[str, ...]) -> frozenset[str]:
    """Return, in lower case, the placeholders whose values this command would run as code.

    In a line for the shell, `$CRONBEAT_PARAM_X` counts as `{x}`, and `$CRONBEAT_ITEM` as `{item}`.
    """
    argvs = _split_shell_line(command) if isinstance(command, str) else [command]
    code = [argument for argv in argvs for argument in _code_in(argv)]
    return frozenset(name.lower() for argument in code for name in placeholders.names(argument))


def _code_in(argv: Sequence[str]) -> Iterator[str]:
    """Yield the arguments that are code, or that choose the program to run.

    A known program is looked for at every position, since any wrapper may stand before it.
    """
    yield from argv[:1]
    known = [(at, _SYNTAX[name]) for at, name in enumerate(map(_program_name, argv)) if name in _SYNTAX]
    if len(known) > MAX_PROGRAMS:
        yield from argv
        return
    for at, syntax in known:
        if syntax is _SHELL and at >= 2 and argv[at - 2] == "-c":
            continue  # in `sh -c CODE sh ARGUMENT`, the second `sh` is only the value of $0
        yield from _code_for(syntax, argv[at + 1 :])
    for option, argument in pairwise(argv):
        # For an unknown program, `-c {codec}` is a value, but `-c "echo {text}"` looks like code.
        if option in _USUAL_CODE_OPTIONS and re.search(r"[\s(;]", argument):
            yield argument


def _program_name(word: str) -> str:
    """Return `python` for `/usr/bin/python3.11`."""
    return os.path.basename(word).lower().removesuffix(".exe").rstrip("0123456789.")


def _code_for(syntax: Syntax, arguments: Sequence[str]) -> Iterator[str]:
    """Yield the code among the arguments of one program."""
    code_options, value_options = syntax.code_options.split(), syntax.value_options.split()
    rest, operands, has_code = iter(arguments), 0, False
    for argument in rest:
        if argument in value_options or (syntax is _SHELL and re.fullmatch(r"-[a-z]*o", argument)):
            next(rest, None)
        elif argument.startswith("-"):
            option = _code_option_in(argument, code_options)
            if option or syntax.rest_is_code:
                yield argument  # the code may be attached, as in `--eval=CODE`
            if option:
                has_code = True
                if argument.endswith(option):
                    yield next(rest, "")
        elif not (syntax.assignments and _ASSIGNMENT.match(argument)):
            operands += 1
            if operands <= syntax.operands:
                continue
            if syntax.rest_is_code:
                yield from (argument, *rest)
            elif syntax.code_operand and not has_code and operands == syntax.operands + 1:
                yield argument
            if not syntax.options_anywhere:
                return


def _code_option_in(argument: str, code_options: list[str]) -> str | None:
    """Return the code option that an argument holds: alone, last in a cluster (`-ne`), or with its value."""
    is_cluster = re.fullmatch(r"-[a-zA-Z0-9]+", argument)
    for option in code_options:
        if argument.startswith(option):
            return option
        if is_cluster and len(option) == 2 and argument.endswith(option[1]):
            return option[1]
    return None


def _split_shell_line(line: str) -> list[list[str]]:
    """Split a line for the shell into simple commands, with our variables written as placeholders.

    Single quotes keep a variable from being expanded, so nothing inside them becomes a placeholder.
    """
    commands: list[list[list[str]]] = [[[]]]  # commands, of words, of pieces
    for piece in _SHELL_PIECE.findall(line):
        if piece in ";&|()`\n":
            commands.append([[]])
        elif piece.isspace():
            commands[-1].append([])
        elif piece[0] == "'":
            commands[-1][-1].append(piece.strip("'").replace("$", ""))
        else:
            commands[-1][-1].append(piece.strip('"'))
    argvs = []
    for command in commands:
        words = [_VARIABLE.sub(_as_placeholder, "".join(word)) for word in command if word]
        argvs.append(list(dropwhile(lambda word: word in _KEYWORDS or _ASSIGNMENT.match(word), words)))
    return argvs


def _as_placeholder(found: re.Match[str]) -> str:
    """Return the placeholder for one of our variables. Escapes and other braces are dropped."""
    name = found[1] or found[2]
    return f"{{{name}}}" if name else ""
