"""Fills in what a change is made to: jobs, a task, an alert or a person."""

import re

from bot.sentences.model import Cause, Outcome, ProposedCommand, Reading, Slot
from bot.sentences.sentence import COURTESY, Sentence, Stop


def named_jobs(sentence: Sentence, verb: str) -> list[str]:
    """Return the jobs that the sentence names. Asks which one is meant where a word fits several."""
    if Slot.JOB in sentence.answers:
        return [sentence.answers[Slot.JOB]]
    tokens = sentence.find("job")
    tokens = [token for token in tokens if not token.is_("near")] or tokens
    for token in tokens:
        if len(token.names) > 1:
            raise Stop(sentence.ask(Slot.JOB, verb, choices=token.names))
    return list(dict.fromkeys(token.names[0] for token in tokens))


def targets(sentence: Sentence, verb: str) -> list[str]:
    """Return the names, the pattern or the `all` that a change is made to. Asks if there is none."""
    found = _pattern(sentence) or named_jobs(sentence, verb)
    if not found and (sentence.has("all") or (sentence.has("each") and sentence.has("jobs"))):
        found = ["all"]
    if len(found) > 1 or found == ["all"] or any("*" in each for each in found):
        sentence.doubts.append(Cause.SEVERAL)
    elif found and sentence.has("all"):
        sentence.doubts.append(Cause.TWO_READINGS)
    if found:
        return found
    may_name_another = sentence.has("unknown") and not sentence.has("it")  # as "pause nosuchjob" does
    if not sentence.scene.job or may_name_another:
        raise Stop(sentence.ask(Slot.JOB, verb))
    if not sentence.has("it") or sentence.tokens[0].text == "那个":  # which is also a speaker's "um"
        sentence.doubts.append(Cause.TWO_READINGS)
    return [sentence.scene.job]


def _pattern(sentence: Sentence) -> list[str]:
    """Return the pattern of names in `客户*`, 客户开头的, "starting with client" or 所有客户任务."""
    for token in sentence.tokens:
        stem = None
        if token.is_("pattern"):
            return [token.text]
        if token.is_("prefix"):
            stem = sentence.beside(token, 1 if " " in token.text else -1)
        elif token.is_("job") and len(token.names) > 1 and sentence.has("all each"):
            return [f"{token.text}*" if token.names[0].lower().startswith(token.text) else f"*{token.text}*"]
        if stem and stem.is_("job unknown"):
            return [f"{stem.text}*"]
    return []


def one_job(sentence: Sentence, verb: str) -> str:
    """Return the job for a verb that takes a single one. Asks which, if the sentence names several."""
    found = targets(sentence, verb)
    if Cause.SEVERAL in sentence.doubts:
        raise Stop(sentence.ask(Slot.JOB, verb, choices=named_jobs(sentence, verb)))
    return found[0]


def command_for(sentence: Sentence, verb: str, jobs: list[str], *words: str) -> ProposedCommand:
    return sentence.command(verb, jobs[0] if len(jobs) == 1 else None, *jobs, *words)


def each_job(sentence: Sentence, verb: str) -> ProposedCommand:
    """Return the command of a verb that takes one name. For several names, propose a command for each."""
    jobs = named_jobs(sentence, verb)
    if len(jobs) > 1:
        sentence.doubts.append(Cause.SEVERAL)
        raise Stop(sentence.propose(*(sentence.command(verb, job, job) for job in jobs)))
    job = one_job(sentence, verb)
    return sentence.command(verb, job, job)


def on_jobs(sentence: Sentence, verb: str) -> ProposedCommand:
    _refuse_a_later_time(sentence, verb)
    return command_for(sentence, verb, targets(sentence, verb))


def run(sentence: Sentence, verb: str) -> ProposedCommand:
    _refuse_a_later_time(sentence, verb)
    if any(count(token.text) != 1 for token in sentence.find("count")):
        sentence.doubts.append(Cause.LEFT_OVER)
    return each_job(sentence, verb)


def _refuse_a_later_time(sentence: Sentence, verb: str) -> None:
    """Stop at a time as in "run it at 3pm", since commands act at once. 今天的日报 only names one run."""
    for token in sentence.find("time"):
        if (
            not sentence.has("now")
            and not sentence.beside(token, 1).is_("of")
            and not token.text.startswith(("今天", "today"))
        ):
            raise Stop(sentence.unread(Cause.UNSUPPORTED, verb))


def count(text: str) -> int:
    """Return the number in a token of the kind `count`, such as 两次 or "twice"."""
    if digits := re.match("[0-9]+", text):
        return int(digits[0])
    english = ["once", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
    word = text.split()[0].replace("twice", "two")
    if word in english:
        return english.index(word) + 1
    return "一二三四五六七八九十".index(word[0].replace("两", "二")) + 1


def task_label(sentence: Sentence) -> str | None:
    """Return the ID of the first task that the sentence names. A second one, or a job, is a doubt."""
    labels = [f"T{token.text.lstrip('#t')}" for token in sentence.find("task_id")]
    if len(labels) > 1 or (labels and sentence.has("job")):
        sentence.doubts.append(Cause.TWO_READINGS)
    return labels[0] if labels else None


def _alert_label(sentence: Sentence) -> str | None:
    """Return the ID of the first alert that the sentence names. A second one is a doubt."""
    labels = [token.text.upper() for token in sentence.find("alert_id")]
    if len(labels) > 1:
        sentence.doubts.append(Cause.LEFT_OVER)
    return labels[0] if labels else None


def on_task(sentence: Sentence, verb: str) -> ProposedCommand:
    if any(count(token.text) != 1 or token.text == "1" for token in sentence.find("count")):
        sentence.doubts.append(Cause.LEFT_OVER)
    if label := task_label(sentence):
        return sentence.command(verb, None, label)
    scene = sentence.scene
    if not named_jobs(sentence, verb) and (it := scene.task or scene.job):
        return sentence.command(verb, scene.job, it)
    return each_job(sentence, verb)


def ack(sentence: Sentence, verb: str) -> ProposedCommand:
    scene = sentence.scene
    if label := _alert_label(sentence) or task_label(sentence):
        return sentence.command(verb, None, label)
    if sentence.has("all each") and sentence.has("alerts") and not sentence.has("job"):
        sentence.doubts.append(Cause.SEVERAL)
        return sentence.command(verb, "all", "all")
    if sentence.has("job") or Slot.JOB in sentence.answers:
        if not sentence.has("alerts") and not sentence.has("noted"):  # 确认一下备份 may mean "check it"
            sentence.doubts.append(Cause.TWO_READINGS)
        return each_job(sentence, verb)
    if scene.alert:
        return sentence.command(verb, scene.job, scene.alert)
    if sentence.has_only(f"{COURTESY} noted le"):
        raise Stop(Reading(Outcome.THANKS, sentence.lang))
    raise Stop(sentence.ask(Slot.JOB, verb))


def normal(sentence: Sentence, verb: str) -> ProposedCommand:
    """Build `normal`. It publishes held output, so it asks first unless the sentence has an ID."""
    if label := _alert_label(sentence):
        return sentence.command(verb, None, label)
    if not task_label(sentence):
        sentence.doubts.append(Cause.TWO_READINGS)
    return on_task(sentence, verb)


def undo(sentence: Sentence, verb: str) -> ProposedCommand:
    if any(token.text in ("restore", "还原", "回滚", "roll back") for token in sentence.tokens):
        sentence.doubts.append(Cause.TWO_READINGS)  # people also restore their data
    if sentence.has("job"):
        return each_job(sentence, verb)
    return sentence.command(verb)


def unmute(sentence: Sentence, verb: str) -> ProposedCommand:
    _refuse_a_later_time(sentence, verb)
    return command_for(sentence, verb, targets(sentence, verb), "off")


def rename(sentence: Sentence, verb: str) -> ProposedCommand:
    """Return a `rename` command. The new name is whatever follows the old one and the verb."""
    [word, *_] = sentence.find("rename")
    old = next(iter(sentence.find("job") or sentence.find("it")), word)
    rest = [token for token in sentence.tokens if token.start >= max(word.end, old.end)]
    while rest and (rest[0].is_("to called comma jobs") or rest[0].text in ("一下", "下")):
        rest.pop(0)
    while rest and (
        rest[-1].is_("comma thanks please question le forever") or rest[-1].text in tuple("吧呗哈啊呀")
    ):
        rest.pop()
    new = sentence.text[rest[0].start : rest[-1].end].strip("\"'“”「」") if rest else ""
    job = old.names[0] if len(old.names) == 1 else None
    if not job and old.is_("it"):
        job = sentence.scene.job
    if not job or not re.fullmatch(r"\w[\w.-]{0,63}", new):
        raise Stop(sentence.unread(about=verb))
    is_stray = any(token.is_("unknown") and token.start < rest[0].start for token in sentence.tokens)
    if is_stray or (len(rest) > 1 and not new.isascii()):  # where a Chinese name ends is a guess
        sentence.doubts.append(Cause.TWO_READINGS)
    return sentence.command(verb, job, job, new)


def _mentions(sentence: Sentence) -> list[str]:
    return [sentence.text[token.start : token.end] for token in sentence.find("mention")]


def allow(sentence: Sentence, verb: str) -> ProposedCommand:
    role = "管理员" if sentence.lang == "zh" else "admin"
    return sentence.command(verb, None, *_mentions(sentence), role if sentence.has("admin") else "")


def owner(sentence: Sentence, verb: str) -> ProposedCommand:
    if not sentence.has("edit"):
        sentence.doubts.append(Cause.TWO_READINGS)
    return command_for(sentence, verb, targets(sentence, verb), f"owner={' '.join(_mentions(sentence))}")


def skill(sentence: Sentence, verb: str) -> ProposedCommand:
    skills = sentence.find("skill")
    if len(skills) > 1:
        sentence.doubts.append(Cause.TWO_READINGS)
    return command_for(sentence, verb, targets(sentence, verb), f"skill={skills[-1].names[0]}")
