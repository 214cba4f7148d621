"""Lists the events that the views subscribe to."""

from explorer.events import Event
from explorer.project.trust import Question


class Events:
    """Each event says that one part of the current document, or of the workspace, has changed."""

    def __init__(self) -> None:
        # The current document is about to be saved or left, so an editor must commit its pending edit.
        self.leaving = Event[()]()
        self.documents = Event[()]()  # One has opened or closed, or another has become the current one.
        self.scene = Event[()]()  # The graph was laid out anew.
        self.text = Event[()]()  # The Source panel has other lines to show.
        self.selection = Event[()]()
        self.inspected = Event[()]()  # The Inspector has other rows to show.
        self.steps = Event[()]()  # This covers the rules and the matches too.
        self.breakpoints = Event[()]()
        self.chosen_rule = Event[()]()
        self.rule_source = Event[()]()
        self.attempts = Event[()]()  # Why not has new answers.
        self.highlights = Event[()]()
        self.passes = Event[()]()
        self.result = Event[()]()
        self.devices = Event[()]()
        self.notebooks = Event[()]()  # One is to be shown, or the last has closed.
        self.kernel_choices = Event[()]()
        self.problems = Event[()]()
        self.status = Event[()]()
        self.unagreed = Event[Question]()  # A project file names something that the user has not agreed to.
        self.question = Event[Question]()  # The user should be asked this now.
        self.line_requested = Event[int]()  # The source should scroll to this line.

    def refresh_views(self) -> None:
        """Emits every event that a view of the current document may depend on."""
        requests = (self.notebooks, self.unagreed, self.question, self.line_requested)
        for event in vars(self).values():
            if event not in requests:
                event.emit()
