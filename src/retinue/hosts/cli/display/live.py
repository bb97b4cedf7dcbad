"""Progress on a terminal: streamed Markdown, and a spinner for what is under way."""

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.markdown import Markdown
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.text import Text

from retinue.core.runs import events
from retinue.hosts.cli.display.progress import Progress
from retinue.hosts.cli.display.timeline import TimelineRow, excerpt
from retinue.system.terminal import visible, visible_line

_MARKS = {"call": ("●", "cyan"), "error": ("  ✗", "red"), "approved": ("✓ approved", "green")}
_STREAMED_CHARACTERS = 20_000
# HTML is off, or a type such as `List<Pet>` would lose its brackets.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def markdown(text: str) -> Markdown:
    rendered = Markdown("", hyperlinks=False, code_theme="ansi_dark")
    rendered.parsed = _PARSER.parse(visible(text.replace("\r\n", "\n")))
    return rendered


class LiveProgress(Progress):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(stderr=True, highlight=False)
        self._live: Live | None = None
        self._spinner = Spinner("dots", style="cyan")
        self._streamed = ""

    def on_event(self, event: events.Event) -> None:
        match event.fact:
            case events.ModelRequested() | events.ModelRetried():
                self._begin("thinking")
            case events.CallFinished() if self._live:
                self._begin("thinking")
            case events.CallStarted(_, effect):
                self._begin(f"running {visible_line(excerpt(effect.tool))}")
            case events.ModelReplied():
                self._streamed = ""
        super().on_event(event)

    def on_text(self, text: str) -> None:
        self._streamed += text

    def show_line(self, line: TimelineRow) -> None:
        mark, colour = _MARKS.get(line.label, (f"{line.label}:", "yellow"))
        self._console.print(
            Text.assemble((mark, colour), " ", (line.text, "" if line.label == "call" else "dim"))
        )

    def show_commentary(self, text: str) -> None:
        self._console.print(markdown(text))

    def clear(self) -> None:
        self._streamed = ""
        if self._live:
            self._live.stop()
            self._live = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Render the end of the reply so far. It must fit the screen, or it could not be erased."""
        if text := self._streamed[-_STREAMED_CHARACTERS:]:
            lines = console.render_lines(markdown(text), options, pad=False)
            yield SegmentLines(lines[-max(1, console.height - 3) :], new_lines=True)
        yield self._spinner

    def _begin(self, activity: str) -> None:
        self._streamed = ""
        self._spinner.update(text=Text(activity, "dim"))
        if self._live is None:
            self._live = Live(self, console=self._console, transient=True, refresh_per_second=10)
            self._live.start()
