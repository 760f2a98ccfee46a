"""Drains the outbox. `sender.py` is the loop, and each message passes through these in turn:

    folding.py     whether it goes out, or people know of it already
    routing.py     to which targets (`targets.py`) and when (`timing.py`); `escalation.py` repeats it
    render.py      its Reply, with words from `wording.py`, `reports.py` or `digest.py`, and `buttons.py`
    files.py       its attachments, as uploads, links or paths; `tables.py` reads a CSV
    questions.py   what is special about questions that wait for approval, and their reminders
    delivery.py    what a target gets next, and what its answer means; `deliverer.py` carries that out
    held.py        what becomes of a message that a chat cannot take until its person writes
    transport.py   the request: to a chat's channel, a known service (`services.py`), or Apprise (`push.py`)

Beside that, `answers.py` has what people do with an alert or a reminder, `progress.py` the cards of long
tasks, `probe.py` the test alert, and `ping.py` the sign of life. Nothing is imported here, so that a verb
can use one module without loading the sender.
"""
