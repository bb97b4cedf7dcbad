"""The real Kotlin compiler and JVM, with Debian's jars of Jackson, Spring and Jetty.

Debian has no Jackson 3. To test that instead, set SPRING_BOOT_JARS to a folder with Spring Boot 4's jars.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.tiers import slow_step

TIMEOUT = 900
JARS = Path("/usr/share/java")
BOOT_JARS = os.environ.get("SPRING_BOOT_JARS")
NEEDED = [
    *(f"jackson-{name}" for name in ("annotations", "core", "databind")),
    *(f"spring3-{name}" for name in ("aop", "beans", "context", "core", "expression", "web", "web.servlet")),
    *(f"jetty9-{name}" for name in ("http", "io", "security", "server", "servlet", "util", "util-ajax")),
    "commons-logging",
    "servlet-api",
]


def _prefix():
    """Where kotlinc is installed. Skips the test where it or a jar is missing."""
    slow_step("kotlinc")
    if not (kotlinc := shutil.which("kotlinc")) or not shutil.which("java"):
        pytest.skip("kotlinc or java is not installed")
    if missing := [name for name in NEEDED if not (JARS / f"{name}.jar").exists()]:
        pytest.skip(f"{JARS} has no jar of {', '.join(missing)}")
    return Path(kotlinc).resolve().parent.parent


def _class_path(*more):
    jars = sorted(Path(BOOT_JARS).glob("*.jar")) if BOOT_JARS else [JARS / f"{name}.jar" for name in NEEDED]
    return os.pathsep.join(map(str, [*more, *jars]))


def compile_kotlin(sources, classes, memory="2g"):
    """Fails with the compiler's messages, if it has even a warning."""
    environment = {
        "PATH": os.environ["PATH"],
        "CONDA_PREFIX": str(_prefix()),  # conda-forge's launcher needs it
        "JAVA_OPTS": f"-Xmx{memory} -XX:+UseSerialGC -XX:TieredStopAtLevel=1",
        "LC_ALL": "C.UTF-8",
    }
    command = ["kotlinc", "-Werror", "-cp", _class_path(), "-d", classes, sources]
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", timeout=TIMEOUT)
    assert done.returncode == 0, f"kotlinc failed:\n{(done.stdout + done.stderr)[:6000]}"


def start_kotlin(classes, main, *arguments):
    """The process, with pipes for its input and output."""
    prefix = _prefix()
    homes = (prefix / "libexec/kotlin", prefix / "libexec", prefix)
    library = next(jar for home in homes if (jar := home / "lib/kotlin-stdlib.jar").exists())
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", _class_path(classes, library), main, *arguments]
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, env=environment, encoding="utf-8", **pipes)
