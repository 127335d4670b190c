"""Thin or distributed? The contest of the DIII-D study, which is the default job."""

from mdsbench.analysis.answers.findings import NextStep
from mdsbench.analysis.answers.scope import values_in_words, work_of
from mdsbench.analysis.questions.contest import WhichIsFaster
from mdsbench.model.questions import STUDY


class Study(WhichIsFaster):
    name = STUDY

    def title(self) -> str:
        contest = values_in_words(self.summary, self.axis) or "test data"
        return f"The DIII-D study: {contest}, reading {work_of(self.summary)}"

    def next_step(self) -> NextStep:
        return self.commands.own_data()

    def scope(self) -> str:
        scope = super().scope()
        if scope and self.commands.after_trouble():  # The next step is then about something else.
            scope += " --signals and --shots ask about your own data."
        return scope
