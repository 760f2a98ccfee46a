"""The `ask` step. It words the question and keeps its preview. That ends its segment, and the item waits."""

import os

from scheduler.executor.protocol import Question
from scheduler.executor.spec import StepSpec, say_text
from scheduler.executor.supervisor.attempt import AttemptContext
from scheduler.executor.supervisor.steps import expect
from scheduler.executor.supervisor.steps.send import keep_files


def perform(attempt: AttemptContext, step: StepSpec) -> None:
    text = say_text(step, attempt.values(), attempt.spec["secrets"])
    expect.check(attempt, step, text)
    question = Question(text=text or step["label"])
    if "show" in step["extra"]:
        question["preview"] = keep_files(attempt, step["extra"]["show"])
        for file in question["preview"]["files"]:
            if not os.path.isabs(file["origin"]):  # it is staged, and may never be published
                file["origin"] = ""
    attempt.question = question
