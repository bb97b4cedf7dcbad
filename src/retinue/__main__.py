"""The entry point of `retinue` and `python -m retinue`."""

import gc
import sys


def main() -> None:
    # Imports make no garbage, and collecting during them takes a fifth of a short command's time.
    # Once the subcommand is loaded, what exists is frozen and the collector starts again.
    gc.disable()
    if sys.argv[1:2] == ["hook"]:
        from retinue.hosts import hook

        hook.main(sys.argv[2:])
    if sys.argv[1:2] == ["generate"]:
        from retinue.codegen.runner.prefork import prefork_worker

        prefork_worker(sys.argv[2:])
    if sys.argv[1:2] in (["ask"], ["task"]):
        from retinue.hosts.cli.running.daemonize import hand_over_early

        hand_over_early(sys.argv[1:])
    from retinue.hosts.cli import main as cli

    cli.main()


if __name__ == "__main__":
    main()
