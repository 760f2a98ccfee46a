"""Splits a message of several lines into its commands, and joins their replies into one."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from bot.commands import parser
from bot.commands.call import Call
from bot.commands.model import Refused
from bot.commands.parser import bare
from bot.commands.registry import Request, find
from bot.reply import Button, Reply, Section, Tone
from scheduler.reasons import make_reason
from storage import jobs

MOST_COMMANDS = 20  # in one message
_TONES: tuple[Tone, ...] = ("info", "good", "warn", "bad")  # the last is the most urgent
_LIST_ENTRY = re.compile(r"(?:[0-9]{1,3}[.)、．）]|[-*•·])(.+)")
_ID_OR_SEVERAL = re.compile(r"[TtAa][0-9]+|all|全部|所有|\S*\*\S*")


def calls_for(whole: Call, text: str) -> list[Call]:
    """Return a call for each command in a message. `whole` is the call for the message read as one.

    It reads the database, because a line inside a value is a command only if it names a job that exists.
    """

    def is_skill(word: str) -> bool:
        return whole.declarations.catalog.find(word) is not None

    if whole.objection:
        return [whole]
    texts = _listed_commands(text, is_skill)
    if not texts and whole.request.command:
        texts = split(text, is_skill)
    if len(texts) < 2:
        return [whole]
    if len(texts) > MOST_COMMANDS:
        return [replace(whole, objection=make_reason("command.too_many", limit=MOST_COMMANDS))]
    calls = []
    for each in texts:
        mentions = tuple(mention for mention in whole.caller.mentions if f"@{mention.id}" in each)
        caller = replace(whole.caller, mentions=mentions)
        calls.append(replace(whole, caller=caller, request=find(parser.from_text(each))))
    return calls


def split(text: str, is_skill: Callable[[str], bool]) -> list[str]:
    """Return the commands in a text: each line that starts one begins a new one.

    A line inside quotes never does. In an unquoted value, such as a reminder's text, a verb is not enough,
    since "run 5 km" is no command: the line must read as a whole one. After a colon, the lines are a list,
    and only `add` or `watch` ends it.
    """
    text = parser.unwrapped(text)
    quoted = parser.quoted_spans(text)
    commands: list[list[str]] = []
    added: set[str] = set()  # by earlier lines
    in_value = in_list = lacks_skill = False
    position = 0
    for line in text.split("\n"):
        while quoted and quoted[0][1] < position:
            quoted.popleft()
        in_quotes = bool(quoted) and quoted[0][0] < position
        position += len(line) + 1
        args = parser.from_text(line)
        request = find(args)

        if not commands:
            starts = True
        elif in_quotes or not request.verb or not request.command:
            starts = False
        elif _is_whole_definition(request, is_skill):
            starts = True
        elif lacks_skill and is_skill(request.verb):
            starts = False
        elif in_value or bare(args.words[0]).lstrip("/").casefold() != request.verb:
            starts = not in_list and _is_whole_command(request, added)
        else:
            starts = True

        if starts:
            commands.append([])
            verb = request.command.verb if request.command else ""
            in_value, in_list, lacks_skill = False, False, verb == "add"
            if verb in ("add", "watch", "rename"):
                added.update(bare(word).casefold() for word in request.args.words[:2])
        commands[-1].append(line)
        if args.pairs:
            in_value = True
        if in_value and line.rstrip().endswith((":", "：", "=", "＝")):
            in_list = True
        if lacks_skill and args.words and is_skill(bare(args.words[-1])):
            lacks_skill = False
    return ["\n".join(lines) for lines in commands]


def _listed_commands(text: str, is_skill: Callable[[str], bool]) -> list[str]:
    """Return the entries of a numbered or bulleted list if each is a whole command, and else nothing."""
    commands = []
    added: set[str] = set()
    for line in filter(str.strip, parser.unwrapped(text).split("\n")):
        if not (entry := _LIST_ENTRY.fullmatch(line.strip())):
            return []
        request = find(parser.from_text(entry[1]))
        if _is_whole_definition(request, is_skill):
            added.add(bare(request.args.words[0]).casefold())
        elif not request.command or not _is_whole_command(request, added):
            return []
        commands.append(entry[1].strip())
    return commands


def _is_whole_definition(request: Request, is_skill: Callable[[str], bool]) -> bool:
    """Tell whether a line is an `add` or a `watch` with a name, a schedule and all else that it needs."""
    verb, words = request.command.verb if request.command else "", request.args.words
    if verb == "add":
        return len(words) >= 3 and is_skill(bare(words[-1]))
    return (
        verb == "watch" and len(words) >= 2 and bool(re.search(r"[*每]|every|daily|hourly", " ".join(words)))
    )


def _is_whole_command(request: Request, added: set[str]) -> bool:
    """Tell whether a line is a verb that needs no more, or a verb and then a job or a task."""
    if not request.args.words:
        return request.command is not None and not request.writes
    target = bare(request.args.words[0])
    if target.casefold() in added or _ID_OR_SEVERAL.fullmatch(target[:100]):
        return True
    return target.isprintable() and jobs.by_name(target) is not None


def joined(replies: Sequence[Reply]) -> Reply:
    """Return the replies to a message's commands as one. It is a refusal if any of them is."""
    first, *later = replies
    if not later:
        return first
    sections = list(first.sections)
    for reply in later:
        if reply.title:
            sections.append(Section(reply.title))
        sections += reply.flattened().sections
    sections = _with_distinct_buttons(sections)
    tone = max((reply.tone for reply in replies), key=_TONES.index)
    data = [reply.data for reply in replies]
    if refusal := next((reply for reply in replies if isinstance(reply, Refused)), None):
        return Refused(first.title, sections, tone, data, refused=True, lang=first.lang, code=refusal.code)
    return Reply(first.title, sections, tone, data, lang=first.lang)


def _with_distinct_buttons(sections: list[Section]) -> list[Section]:
    """Add its job or task to the label of each button that shares its label with another."""
    uses = Counter(button.label for section in sections for button in section.buttons)

    def distinct(button: Button) -> Button:
        words = button.command.split()
        is_shared = uses[button.label] > 1 and len(words) > 1 and "=" not in words[1]
        return replace(button, label=f"{button.label} {words[1]}") if is_shared else button

    return [replace(section, buttons=list(map(distinct, section.buttons))) for section in sections]
