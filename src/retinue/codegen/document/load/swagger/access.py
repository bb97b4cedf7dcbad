"""Converting Swagger 2's servers and security definitions to OpenAPI 3."""

from typing import Any

_FLOWS = {
    "implicit": ("implicit", ("authorizationUrl",)),
    "password": ("password", ("tokenUrl",)),
    "application": ("clientCredentials", ("tokenUrl",)),
    "accessCode": ("authorizationCode", ("authorizationUrl", "tokenUrl")),
}


def servers(root: dict[str, Any], schemes: object) -> list[dict[str, str]]:
    host, base_path = root.get("host"), root.get("basePath")
    path = f"/{base_path.strip('/')}" if isinstance(base_path, str) else ""
    if not host or not isinstance(host, str):
        return [{"url": path}] if path else []
    address = host.rstrip("/") + path.rstrip("/")
    if "://" in host:
        return [{"url": address}]
    listed = [each for each in (schemes if isinstance(schemes, list) else [schemes]) if isinstance(each, str)]
    # Clients take the first server, so https comes first.
    ordered = sorted(listed or ["https"], key=lambda scheme: scheme != "https")
    return [{"url": f"{scheme}://{address}"} for scheme in ordered]


def security_scheme(definition: dict[str, Any]) -> dict[str, Any]:
    if definition.get("type") == "basic":
        return definition | {"type": "http", "scheme": "basic"}
    if definition.get("type") != "oauth2" or str(definition.get("flow")) not in _FLOWS:
        return definition
    name, addresses = _FLOWS[definition["flow"]]
    flow = {key: definition[key] for key in addresses if key in definition}
    moved = ("flow", "authorizationUrl", "tokenUrl", "scopes")
    kept = {key: value for key, value in definition.items() if key not in moved}
    return kept | {"flows": {name: flow | {"scopes": definition.get("scopes") or {}}}}
