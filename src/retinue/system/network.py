"""What the environment says about reaching a server: its proxy, and whose certificates to trust."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import SplitResult

if TYPE_CHECKING:
    from ssl import SSLContext

_NO_PROXY = "localhost,127.0.0.1,::1"


def proxy_for(url: SplitResult, environ: Mapping[str, str]) -> tuple[str, str] | None:
    """The proxy's address, and the variable that holds it."""
    names = (f"{url.scheme}_proxy", f"{url.scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    if not (variable := next(filter(environ.get, names), None)):
        return None
    exempt = environ.get("no_proxy") or environ.get("NO_PROXY") or _NO_PROXY
    if any(_covers(entry, url) for entry in exempt.lower().replace(",", " ").split()):
        return None
    proxy = environ[variable].strip()
    return proxy if "://" in proxy else f"http://{proxy}", variable


def trusted_certificates(environ: Mapping[str, str]) -> "SSLContext":
    """Raises `ValueError` with a message for a person."""
    import ssl

    import httpx2

    for variable in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        if place := environ.get(variable):
            try:
                if variable == "SSL_CERT_DIR":
                    return ssl.create_default_context(capath=place)
                return ssl.create_default_context(cafile=place, capath=environ.get("SSL_CERT_DIR") or None)
            except OSError as error:
                message = f"Cannot read certificates from {place}: {error.strerror}. Correct {variable}."
                raise ValueError(message) from None
    return httpx2.create_ssl_context(trust_env=False)


def root_cause(error: BaseException) -> BaseException:
    """The deepest operating system's error behind a library's, which is the one that says what happened."""
    found = error
    link: BaseException | None = error
    while link:
        found = link if isinstance(link, OSError) else found
        link = (
            link.exceptions[0] if isinstance(link, BaseExceptionGroup) else link.__cause__ or link.__context__
        )
    return found


def in_words(cause: BaseException) -> str:
    """asyncio words every failure to connect alike."""
    return os.strerror(cause.errno) if isinstance(cause, ConnectionError) and cause.errno else str(cause)


def _covers(entry: str, url: SplitResult) -> bool:
    """Whether an entry of NO_PROXY, which is `*`, a domain, `HOST:PORT` or a network, covers the URL."""
    from ipaddress import ip_address, ip_network

    try:
        return ip_address(url.hostname or "") in ip_network(entry, strict=False)
    except ValueError:
        suffix = f".{entry.lstrip('*.')}"
        return entry == "*" or any(f".{name}".endswith(suffix) for name in (url.hostname, url.netloc.lower()))
