"""The one HTTP transport, with the proxy and the certificates that the environment names."""

import os
from collections.abc import Mapping
from ipaddress import ip_address, ip_network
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
    certificates = trusted_certificates(environ) if uses_tls else None
    try:
        proxy = (
            httpx2.Proxy(address, ssl_context=certificates if is_proxy_secure else None) if address else None
        )
        limits = httpx2.Limits(keepalive_expiry=idle_seconds)
        return httpx2.AsyncHTTPTransport(verify=certificates or False, proxy=proxy, limits=limits)
    except (httpx2.InvalidURL, ValueError, ImportError):
        raise NetworkSettingsError(f"{variable} is not the address of an HTTP proxy.") from None


def proxy_for(url: SplitResult, environ: Mapping[str, str]) -> tuple[str, str] | None:
    """Return the address of the proxy for `url` and the variable that holds it, or None for no proxy."""
    names = (f"{url.scheme}_proxy", f"{url.scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    if not (variable := next(filter(environ.get, names), None)):
        return None
    exempt = environ.get("no_proxy") or environ.get("NO_PROXY") or _NO_PROXY
    if any(_covers(entry, url) for entry in exempt.lower().replace(",", " ").split()):
        return None
    proxy = environ[variable].strip()
    return proxy if "://" in proxy else f"http://{proxy}", variable


def trusted_certificates(environ: Mapping[str, str]) -> "SSLContext":
    import ssl

    import httpx2

    for variable in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        if location := environ.get(variable):
            try:
                if variable == "SSL_CERT_DIR":
                    return ssl.create_default_context(capath=location)
                return ssl.create_default_context(cafile=location, capath=environ.get("SSL_CERT_DIR") or None)
            except OSError as error:
                message = f"Cannot read certificates from {location}: {error.strerror}. Correct {variable}."
                raise NetworkSettingsError(message) from None
    return httpx2.create_ssl_context(trust_env=False)


def root_cause(error: BaseException) -> BaseException:
    """Return the innermost `OSError` behind a library's error, or the error itself if there is none."""
    found = error
    current: BaseException | None = error
    while current:
        if isinstance(current, OSError):
            found = current
        if isinstance(current, BaseExceptionGroup):
            current = current.exceptions[0]
        else:
            current = current.__cause__ or current.__context__
    return found


def describe_error(cause: BaseException) -> str:
    """Describe an error. A connection error is told by its errno, since asyncio words them all alike."""
    return os.strerror(cause.errno) if isinstance(cause, ConnectionError) and cause.errno else str(cause)


def _covers(entry: str, url: SplitResult) -> bool:
    """Return whether an entry of NO_PROXY (`*`, a domain, `HOST:PORT` or a network) covers the URL."""
    try:
        return ip_address(url.hostname or "") in ip_network(entry, strict=False)
    except ValueError:
        suffix = f".{entry.lstrip('*.')}"
        return entry == "*" or any(f".{name}".endswith(suffix) for name in (url.hostname, url.netloc.lower()))
