"""`retinue init`."""

import asyncio
import json
from pathlib import Path

import click
from msgspec.structs import asdict

from retinue.hosts.cli.output import emit, emit_json, json_option, tell
from retinue.services.admin.initialization.choices import (
    ModelChoice,
    available_models,
    check_model,
    choose_model,
    installed_providers,
)
from retinue.services.admin.initialization.registries import allow_registries
from retinue.services.admin.initialization.workspace import Initialized, initialize
from retinue.services.context.app import AppContext
from retinue.system.terminal import is_interactive, read_answer, visible_line


@click.command()
@click.option("--model", metavar="M", help="Make this your default model, without being asked.")
@json_option
def init(model: str | None, as_json: bool) -> None:
    """Write a retinue.toml for this repository's schemas, languages and checks, and trust it."""
    with AppContext(Path()) as app:
        if model is not None:
            check_model(app, model)
        done = initialize(app)
        providers = installed_providers(app)
        offers = available_models(app)
        default = app.config.default_model
        if not as_json:
            _describe(done, providers)
            if not (model or default):
                model = _ask_for_model(offers)
        if model:
            choose_model(app, model)
        if done.registries and not as_json:
            _offer_registries(app, done.registries)
    if as_json:
        emit_json(
            asdict(done) | {"providers": providers, "models": offers, "default_model": model or default}
        )
        return
    if model or default:
        emit(visible_line(f"Your default model is {model or default}."))
    if done.apis:
        emit("Next: retinue generate")


def _describe(done: Initialized, providers: list[str]) -> None:
    lines = [f"Wrote {done.path}" + (", and trusted it." if done.trusted else ".")]
    for name, api in done.apis.items():
        lines.append(f"  api {name}: {api.source} -> {api.output} ({', '.join(api.generators)})")
    if not done.apis:
        lines.append("  No OpenAPI or GraphQL schema was found.")
    lines += [f"  check {name}: {command}" for name, command in done.checks.items()]
    lines += done.notes
    if done.untrusted_files:
        lines.append("These came with the repository. Read them, then run `retinue trust`:")
        lines += [f"  {path}" for path in done.untrusted_files]
    if providers:
        lines.append(f"Providers on this machine: {', '.join(providers)}. Try `retinue ask {providers[0]}`.")
    emit("\n".join(map(visible_line, lines)))


def _offer_registries(app: AppContext, hosts: list[str]) -> None:
    found = f"Your package tools install from {', '.join(hosts)}."
    if not is_interactive():
        table = f"[workspaces.{json.dumps(str(app.workspace.root), ensure_ascii=False)}]"
        line = f"add to your config.toml, under {table}: hosts = {json.dumps(hosts)}"
        emit(visible_line(f"{found} To let agents do so without asking, {line}"))
    elif asyncio.run(read_answer(f"{found} Let agents here do so without asking? [y/N] ")) in (
        "y",
        "Y",
        "yes",
    ):
        allow_registries(app, hosts)
        emit("They are now in `hosts` in your config.toml.")


def _ask_for_model(offers: list[ModelChoice]) -> str | None:
    """List the models, and return the one whose number a person types. None is chosen by default."""
    if not offers:
        emit("No model was found. Set an API key or install Ollama, then put `default_model` in config.toml.")
        return None
    choices = {str(number): offer for number, offer in enumerate(offers, 1)}
    lines = [
        f"  {key}  {each.model} ({each.reason}{'; paid' if each.paid else ''})"
        for key, each in choices.items()
    ]
    show = tell if is_interactive() else emit
    show("\n".join(["Models on this machine:", *map(visible_line, lines)]))
    if not is_interactive():
        emit("To choose one, set `default_model` in your config.toml, or RETINUE_MODEL.")
        return None
    while answer := asyncio.run(read_answer("Your default model? Its number, or Enter for none: ")):
        if answer in choices:
            return choices[answer].model
        if answer.lower() in ("n", "no", "none"):
            break
    return None
