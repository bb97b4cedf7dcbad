"""The one HTTP transport, with the proxy and the certificates that the environment names."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

if TYPE_CHECKING:
    from ssl import SSLContext

    from httpx2 import AsyncHTTPTransport

_NO_PROXY = "localhost,127.0.0.1,::1"


class NetworkSettingsError(ValueError):
    """The environment names a proxy or certificates that cannot be used. The message is for a person."""


def transport_for(
    url: str, environ: Mapping[str, str], *, idle_seconds: float = 5.0, may_upgrade: bool = False
) -> "AsyncHTTPTransport":
    """Return a transport to the URL's origin, which keeps an idle connection for `idle_seconds`.

    `may_upgrade` says that the caller follows a redirect from http to https.
    """
    import httpx2

    target = urlsplit(url)
    address, variable = proxy_for(target, environ) or ("", "")
    is_proxy_secure = address.startswith("https:")
    # Loading certificates is slow, and plain HTTP checks none.
    uses_tls = target.scheme == "https" or is_proxy_secure or may_upgrade
    certificates = _trusted_certificates(environ) if uses_tls else None
    try:
        proxy = (
            httpx2.Proxy(address, ssl_context=certificates if is_proxy_secure else None) if address else None
        )
        limits = httpx2.Limits(keepalive_expiry=idle_seconds)
        return httpx2.AsyncHTTPTransport(verify=certificates or False, proxy=proxy, limits=limits)
    except (httpx2.InvalidURL, ValueError, ImportError):
        raise NetworkSettingsError(f"{variable} is no HTTP proxy's address.") from None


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


def _trusted_certificates(environ: Mapping[str, str]) -> "SSLContext":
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
                raise NetworkSettingsError(message) from None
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
