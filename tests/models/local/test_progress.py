import io
import pty

from retinue.models.local.progress import DownloadBar


def test_without_a_terminal_a_download_shows_one_plain_line_for_each_tenth():
    stream = io.StringIO()
    bar = DownloadBar(stream)
    for step in range(1001):
        bar.show(step * 3_400_000, 3_400_000_000)
    bar.clear()
    lines = stream.getvalue().split("\n")
    assert len(lines) == 11
    assert lines[0] == "Downloaded  10% (340 MB of 3.4 GB)"
    assert lines[-2:] == ["Downloaded 100% (3.4 GB of 3.4 GB)", ""]


def test_on_a_terminal_a_download_shows_a_bar_and_leaves_nothing_behind():
    screen, terminal = pty.openpty()
    with open(screen, "rb") as screen, open(terminal, "w") as stream:
        bar = DownloadBar(stream)
        bar.show(100_000_000, 200_000_000)
        bar.clear()
        stream.write("\n")
        stream.flush()
        assert (
            screen.readline().decode()
            == f"\r[{'#' * 15}{'-' * 15}]  50% (100 MB of 200 MB)\x1b[K\r\x1b[K\r\n"
        )
