"""Reading an API's servers and security schemes."""

from msgspec.structs import replace

from retinue.codegen.document.issues import DocumentError, Issue, child
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.model.access import Requirement, Scheme, Security, Server, TokenFlow, Variable
from retinue.codegen.document.model.names import Name, Namespace
from retinue.codegen.document.read.keywords import Raw, text_of


class AccessReader:
    """Reads servers and security leniently, since types can be generated without them."""

    def __init__(self, tree: Tree, issues: list[Issue]) -> None:
        self._issues = issues
        components = tree.api.get("components")
        written = _table(components.get("securitySchemes")) if isinstance(components, dict) else {}
        self._names = Namespace("Scheme")
        names = self._names.settle({key: [key] for key in written})
        self.schemes = {key: _read_scheme(tree, key, names[key], node) for key, node in written.items()}
        self.servers = self.servers_of(tree.api, "")
        self._default_security: Security = ()
        self._default_security = self.security(tree.api, "")

    def servers_of(self, holder: Raw, at: str) -> tuple[Server, ...]:
        listed = holder.get("servers")
        return tuple(
            Server(
                url.rstrip("/"),
                {
                    name: self._variable(_table(node), child(f"{at}/servers/{index}/variables", name))
                    for name, node in _table(one.get("variables")).items()
                },
                text_of(one.get("description")),
            )
            for index, one in enumerate(map(_table, listed if isinstance(listed, list) else ()))
            if (url := text_of(one.get("url")))
        )

    def security(self, holder: Raw, at: str) -> Security:
        """Return the holder's security or else the document's, with impossible alternatives last."""
        if not isinstance(alternatives := holder.get("security"), list):
            return self._default_security
        security = [
            tuple(
                Requirement(self._scheme_named(key, at), _texts(scopes))
                for key, scopes in _table(one).items()
            )
            for one in alternatives
        ]
        if security and all(map(_is_impossible, security)):
            message = "No request can meet this: it needs two kinds of credential in one header."
            self._issues.append(Issue("warning", f"{at}/security", message))
        return tuple(sorted(security, key=_is_impossible))

    def _variable(self, raw: Raw, at: str) -> Variable:
        choices = _texts(raw.get("enum"))
        default = raw.get("default", choices[0] if choices else "")
        if isinstance(default, float):
            message = f"This is a number, so clients put {default} in the URL, with no further zeros."
            self._issues.append(Issue("warning", f"{at}/default", message))
        return Variable(str(default), choices, text_of(raw.get("description")))

    def _scheme_named(self, key: str, at: str) -> Scheme:
        if key not in self.schemes:
            message = f"There is no security scheme `{key}`, so clients send nothing for it."
            self._issues.append(Issue("warning", f"{at}/security", message))
            self.schemes[key] = Scheme(key, self._names.take([key], key), "other")
        return self.schemes[key]


def _is_impossible(alternative: tuple[Requirement, ...]) -> bool:
    return {one.scheme.kind for one in alternative} >= {"basic", "bearer"}


def _read_scheme(tree: Tree, key: str, name: Name, node: object) -> Scheme:
    at = child("/components/securitySchemes", key)
    try:
        node, at = tree.follow(node, at)
    except DocumentError:
        node = None
    raw = _table(node)
    protocol = text_of(raw.get("type"))
    if protocol == "http":
        protocol += f" {text_of(raw.get('scheme')).lower()}"
    flows = [
        TokenFlow(flow, _urls(one), tuple(_table(one.get("scopes"))))
        for flow, one in _table(raw.get("flows")).items()
        if isinstance(one, dict) and not flow.startswith("x-")
    ]
    if urls := _urls(raw):
        flows.append(TokenFlow("discovery", urls))
    return replace(_scheme(key, name, raw), at=at, protocol=protocol, flows=tuple(flows))


def _urls(raw: Raw) -> tuple[tuple[str, str], ...]:
    keys = sorted(key for key in raw if key.endswith("Url") and not key.startswith("x-"))
    return tuple((key, text_of(raw[key])) for key in keys)


def _scheme(key: str, name: Name, raw: Raw) -> Scheme:
    kind, description = text_of(raw.get("type")), text_of(raw.get("description"))
    protocol = text_of(raw.get("scheme")).lower() if kind == "http" else ""
    if kind in ("oauth2", "openIdConnect") or protocol in ("bearer", "basic"):
        return Scheme(key, name, "basic" if protocol == "basic" else "bearer", description=description)
    if protocol:  # the caller gives the whole header
        return Scheme(key, name, "key", description=description)
    if kind == "apiKey" and raw.get("in") in ("header", "query", "cookie") and text_of(raw.get("name")):
        return Scheme(key, name, "key", raw["in"], text_of(raw["name"]), description)
    return Scheme(key, name, "other", description=description)


def _table(node: object) -> Raw:
    return node if isinstance(node, dict) else {}


def _texts(node: object) -> tuple[str, ...]:
    return tuple(map(str, node)) if isinstance(node, list) else ()
