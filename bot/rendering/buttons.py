"""Buttons that run a verb."""

from bot.locales import Translator
from bot.reply import Button
from bot.verb_names import verb_name

_DANGEROUS = {"remove", "cancel", "ignore", "reject"}


def button(tr: Translator, verb: str, *arguments: object, label: str = "", about: str = "") -> Button:
    """Return a button that runs a command, written in the translator's language.

    It is labelled with the verb, or with the text whose code is `label`. `about` is added to that, for a
    reply in which several buttons have one verb.
    """
    name = verb_name(verb, tr.lang)
    caption = tr(label) if label else name.capitalize()
    command = " ".join([name, *map(str, arguments)])
    return Button(f"{caption} {about}".rstrip(), command, danger=verb in _DANGEROUS)


def undo_button(tr: Translator, verb: str, act: str) -> Button:
    """Return a button that takes back one change and no other. `act` is its ID in the audit trail."""
    label = tr("job.undo_button", verb=verb_name(verb, tr.lang))
    return Button(label, f"{verb_name('undo', tr.lang)} change={act}")
