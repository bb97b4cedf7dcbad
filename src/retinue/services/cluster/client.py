"""Connecting to Temporal."""

import asyncio
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, TLSConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError

from retinue.core.errors import RetinueError, UsageError
from retinue.core.limits import TEMPORAL_SECONDS
from retinue.core.settings.cluster import ClusterSettings


async def connect(settings: ClusterSettings, environ: Mapping[str, str], host: str) -> Client:
    """Connect to Temporal, and check that the namespace exists."""
    key = environ.get(settings.api_key_env, "").strip() or None
    ca, cert, private_key = map(_read, (settings.tls_ca, settings.tls_cert, settings.tls_key))
    tls = TLSConfig(
        server_root_ca_cert=ca, domain=settings.tls_name, client_cert=cert, client_private_key=private_key
    )
    is_secure = bool(key or ca or cert or settings.tls_name) if settings.tls is None else settings.tls
    with temporal_errors(settings):
        async with asyncio.timeout(TEMPORAL_SECONDS):
            client = await Client.connect(
                settings.temporal,
                namespace=settings.namespace,
                api_key=key,
                tls=tls if is_secure else False,
                identity=f"{os.getpid()}@{host}",
                runtime=_quiet_runtime(),
            )
            request = DescribeNamespaceRequest(namespace=settings.namespace)
            await client.workflow_service.describe_namespace(request)
    return client


@contextmanager
def temporal_errors(settings: ClusterSettings) -> Iterator[None]:
    """Turn the Temporal SDK's errors in the block into a `RetinueError` that names the cause."""
    try:
        yield
    except (RPCError, RuntimeError, TimeoutError, ValueError) as error:
        # The SDK nests its causes, and the innermost is the most useful.
        causes = re.findall(r'(?:message|error): "?([^"{}]+?)"?(?:,| \})', str(error))
        cause = (causes[-1] if causes else str(error)).strip(" .") or "it does not answer"
        message = f"Cannot use Temporal at {settings.temporal}: {cause}."
        hint = "Check that it is up, and [cluster] in config.toml."
        raise RetinueError("temporal_unavailable", message, hint) from error


def _read(path: str | None) -> bytes | None:
    try:
        return Path(path).expanduser().read_bytes() if path else None
    except OSError as error:
        raise UsageError("bad_settings", f"Cannot read {path} of [cluster]: {error.strerror}.") from error


@cache
def _quiet_runtime() -> Runtime:
    """Return a runtime that does not log.

    The SDK would report each failed poll, and the worker does so once.
    """
    logging.getLogger("temporalio").addHandler(logging.NullHandler())
    return Runtime(telemetry=TelemetryConfig(logging=None))
