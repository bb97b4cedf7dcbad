"""Running the user's formatters, on copies of the files in a temporary folder."""

import asyncio
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from retinue.codegen.runner import limits
from retinue.core.errors import RetinueError
from retinue.system.environment import child_environment
from retinue.system.processes import supervised
from retinue.system.scratch import scratch_folder


def formatted(
    files: dict[str, bytes], formatters: Mapping[str, Sequence[str]], cwd: Path, environ: Mapping[str, str]
) -> dict[str, bytes]:
    result = dict(files)
    with scratch_folder() as folder:
        for extension, argv in formatters.items():
            copies = {path: Path(folder, path) for path in files if os.path.splitext(path)[1] == extension}
            try:
                for path, copy in copies.items():
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(files[path])
                asyncio.run(_format(argv, [str(copy) for copy in copies.values()], cwd, environ))
                result |= {path: copy.read_bytes() for path, copy in copies.items()}
            except TimeoutError as error:
                raise _failure(argv, f"it took more than {limits.FORMAT_SECONDS:g} seconds.") from error
            except OSError as error:
                raise _failure(argv, f"{error.strerror}.") from error
    return result


async def _format(argv: Sequence[str], paths: list[str], cwd: Path, environ: Mapping[str, str]) -> None:
    environment = child_environment(environ)
    async with asyncio.timeout(limits.FORMAT_SECONDS):
        for start in range(0, len(paths), limits.FORMAT_BATCH_FILES):
            command = [*argv, *paths[start : start + limits.FORMAT_BATCH_FILES]]
            with tempfile.TemporaryFile() as log:
                async with supervised(
                    command,
                    cwd=cwd,
                    environment=environment,
                    mark=os.urandom(8).hex(),
                    stdout=log,
                    stderr=log,
                ) as process:
                    status = await process.wait()
                if status:
                    log.seek(max(0, log.seek(0, os.SEEK_END) - limits.COMPLAINT_BYTES))
                    output = log.read().decode(errors="replace")
                    raise _failure(argv, f"it ended with status {status}. {output}".strip())


def _failure(argv: Sequence[str], why: str) -> RetinueError:
    return RetinueError("formatter_failed", f"The formatter `{argv[0]}` of your config.toml failed: {why}")
