"""Comparing whole working trees, and making random changes to one."""

import os
import shlex
import stat

NAMES = ["a.txt", "b.sh", "c d.bin", "src/m.py", "src/deep/n.py", "docs/é.md", "empty", "src", "link", ".env"]
CONTENTS = ["", "one\n", "one\ntwo\nthree\n", "crlf\r\n", "no end", "\\000\\377binary"]


def state_of(root):
    """Return each path's mode, with its content or its target. `.git` is left out."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (os.path.join(folder, name) for name in folders + files):
            mode = os.lstat(path).st_mode
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = file.read()
            else:
                content = os.readlink(path) if stat.S_ISLNK(mode) else None
            found[os.path.relpath(path, root)] = oct(mode), content
    return found


def make_dirty(project):
    """Give the repository committed, modified, staged and untracked files, a link and an empty folder."""
    for name in NAMES[:5]:
        project.write(name, f"{name}\ncommitted\n")
    (project.root / "b.sh").chmod(0o755)
    project.commit()
    project.write("a.txt", "modified\n")
    project.write("src/m.py", "staged\n")
    project.git("add", "src/m.py")
    project.write("docs/é.md", "untracked\n").chmod(0o600)
    (project.root / "empty").mkdir()
    (project.root / "link").symlink_to("a.txt")


def random_line(random):
    """Return a shell line that makes a few changes. Any of them may fail."""

    def command():
        one, other = (shlex.quote(name) for name in random.sample(NAMES, 2))
        text = shlex.quote(random.choice(CONTENTS))
        return random.choice(
            [
                f"printf {text} > {one}",
                f"printf {text} >> {one}",
                f"sed -i s/o/0/ {one}",
                f"rm -rf {one}",
                f"rm -rf {one}; mkdir -p {one}/inner; printf {text} > {one}/file",
                f"rm -rf {one}; printf {text} > {one}",
                f"mv {one} {other}",
                f"cp -RP {one} {other}",
                f"ln -sfn {other} {one}",
                f"ln {one} {other}",
                f"chmod {random.choice(['700', '755', '750'])} {one}",
                f"mkdir -p {one}",
                f"git show HEAD:a.txt > {one}",
                "touch \"$(printf 'odd\\377\\nname')\"",
            ]
        )

    return "; ".join(command() for _ in range(random.randint(1, 4)))
