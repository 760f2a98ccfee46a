"""The chaos run for a pipeline: a checkpoint, a resource, and a question that a thread answers over HTTP."""

import json
import time
import urllib.request
from collections import Counter, defaultdict
from contextlib import suppress
from http.client import HTTPException

from tests.chaos import TICK, Chaos
from tests.world import TOKEN

SKILLS = """
[resources]
gpu = 2

[skills.churn]
source = { dir = "inbox", settle = "0" }
output = "out"
heartbeat_timeout = "2s"
kill_grace = "200ms"
retries = 50
backoff = ["100ms"]
notify = "never"
after = [{ run = "ls out | wc -l >> after" }]
[[skills.churn.steps]]
checkpoint = true
run = '''
name=${CRONBEAT_ITEM##*/}
echo "$name" >> started
echo "$name cut" >> trace
setsid sleep 600 >/dev/null 2>&1 &
echo "$name first half" > "$CRONBEAT_WORK/cut"
sleep $PAUSE; while [ -e hold ]; do sleep 0.1; done
'''
[[skills.churn.steps]]
uses = "gpu"
run = '''
name=${CRONBEAT_ITEM##*/}
echo "$name gpu" >> trace
exec 9> "slot-$CRONBEAT_SLOT"
flock --nonblock 9 || test $? != 1 || echo "$name clash" >> trace
mv "$CRONBEAT_WORK/cut" "$CRONBEAT_OUT/$name"
sleep $PAUSE; while [ -e hold ]; do sleep 0.1; done
'''
[[skills.churn.steps]]
ask = "{name}"
[[skills.churn.steps]]
run = '''
name=${CRONBEAT_ITEM##*/}
echo "$name upload" >> trace
echo "$name attempt $CRONBEAT_ATTEMPT end" >> "$CRONBEAT_OUT/$name"
sleep $PAUSE; while [ -e hold ]; do sleep 0.1; done
'''
"""
STEPS = ["cut", "gpu", "upload"]


def is_rejected(name):
    return name.endswith("7")


class PipelineChaos(Chaos):
    skills = SKILLS + TICK
    weight_of_children = 4  # a restart takes seconds, and a long run has a thousand disruptions
    other_kinds = ()  # an item whose folder is moved away rightly starts over

    def __init__(self, home, seed, cluster=None):
        super().__init__(home, seed, cluster)
        self.acknowledged = {}  # the reply, by the question's number

    def _background_work(self):
        return [*super()._background_work(), self._answer_questions]

    def _wanted(self, items):
        return {name for name in super()._wanted(items) if not is_rejected(name)}

    def _answer_questions(self):
        """Sends each answer again until the database shows it, so some arrive twice."""
        while self._watching:
            time.sleep(0.3)
            with suppress(Exception):  # the database is being restarted
                self._answer(
                    self._query("SELECT task_id, number, text FROM approval WHERE state = 'waiting'")
                )

    def _answer(self, waiting):
        numbers = defaultdict(list)
        for task, number, text in waiting:
            numbers[f"{'reject' if is_rejected(bytes(text).decode()) else 'approve'} T{task}"].append(number)
        for command, some in numbers.items():
            if lost := {number: self.acknowledged[number] for number in some if number in self.acknowledged}:
                self.faults.append(f"these still wait after their answer was accepted: {lost}")
            body = json.dumps({"text": " ".join([command, *map(str, some)])}).encode()
            headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
            port = self.ports[len(self.acknowledged) % len(self.ports)]
            with suppress(OSError, HTTPException):
                request = urllib.request.Request(f"http://127.0.0.1:{port}/chat", body, headers)
                with urllib.request.urlopen(request, timeout=10) as response:
                    if "error" not in (reply := json.load(response)):
                        self.acknowledged.update(dict.fromkeys(some, reply["text"]))

    def _check(self, items, task):
        super()._check(items, task)
        steps = defaultdict(list)
        for line in (self.home / "trace").read_text().splitlines():
            name, step = line.split()
            steps[name].append(step)
        for name, ran in steps.items():
            if "clash" in ran:
                self.faults.append(f"{name} got a slot that was in use")
            elif ran != sorted(
                ran, key=STEPS.index
            ):  # a later step starts only once the checkpoint is stored
                self.faults.append(f"{name} went back behind a checkpoint: {ran}")
            if is_rejected(name) and "upload" in ran:
                self.faults.append(f"{name} went on although it was rejected")
        asked = Counter(bytes(text) for (text,) in self._query("SELECT text FROM approval"))
        if len(asked) != items or max(asked.values()) != 1:
            self.faults.append("an item was asked about twice, or not at all")
        if self._query("SELECT id FROM item WHERE slot IS NOT NULL OR folder IS NOT NULL"):
            self.faults.append("a slot or a folder is still held")
