"""The tutorial's commands, typed into one shell on a terminal. Only the model is scripted.

Installing is left to tests/installs.py.
"""

import re
from contextlib import closing

import pexpect

from tests.docs.pages import blocks
from tests.support.model_server import call, say
from tests.support.project import MODELS, TIMEOUT
from tests.support.shop import copy_shop

DISCOUNTS = "shop/discounts.py"
SCRIPTS = {
    "any letter case": [
        call("edit", path=DISCOUNTS, old="[code]", new="[code.upper]"),
        say("Codes are looked up in upper case."),
        call("edit", path=DISCOUNTS, old="upper]", new="upper()]"),
        say("Codes are looked up in upper case."),
    ],
    "What discount": [
        call("read", path=DISCOUNTS),
        say("HARVEST takes 15% off the goods, according to shop/discounts.py."),
    ],
    "Add a discount": [
        call("read", path=DISCOUNTS),
        call("edit", path=DISCOUNTS, old="35}", new='35, "SPRING": 20}'),
        say("I added SPRING."),
    ],
    "renamed to unit_price": [
        call("edit", path="storefront/basket.py", old="product.price", new="product.unit_price"),
        call("edit", path="storefront/shelf.py", old="product.price", new="product.unit_price"),
        say("Both lines now use unit_price."),
    ],
}
PROMPT = r"<exit (\d+)>"
QUESTION = r"Allow\? \[y/n\] "


def reply(request):
    (script,) = [steps for words, steps in SCRIPTS.items() if words in request.prompts[0]]
    return script[request.turn]


def steps():
    """Yield each command with the lines that the page shows below it."""
    for block in blocks("tutorial.md", "console"):
        for step in re.split(r"(?m)^\$ ", block)[1:]:
            command, *shown = step.splitlines()
            yield command, [line for line in shown if line != "..."]


def type_in(shell, command, shown):
    """Return the exit code and the lines that were displayed, answering any question as the page does."""
    answers = re.findall(QUESTION + "(.*)", "\n".join(shown))
    shell.sendline(command)
    printed = ""
    while shell.expect([PROMPT, QUESTION]):
        printed += shell.before + shell.after
        shell.sendline(answers.pop(0))
    printed += shell.before
    printed = printed.replace("\x1b[2K", "\n")  # which erases a spinner's line
    lines = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", printed).splitlines()
    return int(shell.match[1]), [line.rstrip() for line in lines[1:]]  # the first is the command's echo


def pattern(line):
    """In the page, `...` stands for any text, and an id for any id."""
    escaped = ".*".join(map(re.escape, line.split("...")))
    return re.sub(r"\b[0-9a-f]{8}\b", "[0-9a-f]{8}", escaped)


def test_the_tutorial_prints_what_it_says(project):
    copy_shop(project.root / "examples/shop")
    project.server.script = reply
    project.write(project.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
    environ = project.environ | {"RETINUE_MODEL": MODELS["anthropic"], "PS1": "<exit $?>", "GIT_PAGER": "cat"}
    options = {"cwd": project.root, "env": environ, "timeout": TIMEOUT, "dimensions": (40, 200)}
    unsuccessful = []
    with closing(pexpect.spawn("sh", encoding="utf-8", **options)) as shell:
        shell.expect(PROMPT)
        for command, shown in steps():
            code, printed = type_in(shell, command, shown)
            rest = iter(printed)
            for line in shown:
                assert any(re.fullmatch(pattern(line), each) for each in rest), "\n".join(
                    [f"`{command}` did not print `{line}` in its place:", *printed]
                )
            if code:
                unsuccessful.append((command.split()[1], code))
    assert unsuccessful == [("ask", 4), ("sync", 1)]
    assert "product.unit_price" in (project.home / "shop/storefront/shelf.py").read_text()
