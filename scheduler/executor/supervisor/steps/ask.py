"""The `ask` step. It only words the question: it ends its segment, and the item then waits for an answer."""

from scheduler.executor.protocol import Question
from scheduler.executor.spec import StepSpec, say_text
from scheduler.executor.supervisor.attempt import AttemptContext


def perform(attempt: AttemptContext, step: StepSpec) -> None:
    text = say_text(step, attempt.values(), attempt.spec["secrets"])
    attempt.question = Question(text=text or step["label"])
