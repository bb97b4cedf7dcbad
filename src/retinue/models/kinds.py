"""What the KIND of `KIND:MODEL` stands for."""

import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from retinue.core.errors import UsageError, suggest

LOCAL = "local"
OLLAMA = "ollama"
AZURE, BEDROCK, VERTEX = "azure", "bedrock", "vertex"


class Cloud(Struct, frozen=True, kw_only=True):
    """A cloud, which takes the user's login to it where there is no key."""

    name: str
    library: str
    """The module that signs in, which the extra of the kind's name installs."""
    sign_in: str
    hosts: str
    """A pattern for its hosts. A `base_url` elsewhere never gets the login."""
    variables: tuple[str, ...]
    """The variables that choose the server and the account."""
    secrets: tuple[str, ...] = ()
    """The variables that its library signs in with."""


class Kind(Struct, frozen=True, kw_only=True):
    """A kind of model server that is reached over HTTP."""

    wire: Literal["messages", "responses", "chat", "ollama"] = "chat"
    url: str = ""
    """The vendor's own address. A cloud's depends on the user's settings."""
    url_variable: str | None = None
    key_variables: tuple[str, ...] = ()
    """The variables that may hold the key. The first one that is set is used."""
    key_headers: tuple[str, ...] = ()
    """The headers that carry a key, if it is not sent as a bearer token."""
    vendor: str | None = None
    """The vendor's id in genai-prices, or None if its models are free."""
    example: str = "MODEL"
    cloud: Cloud | None = None
    claude: "Kind | None" = None
    """How a cloud serves Anthropic's models, which keep their own API."""


TOKEN_VARIABLES = (
    *("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"),
    *("AZURE_OPENAI_AD_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"),
)
"""The key variables that hold a bearer token, whichever header a key would go in."""

_AZURE = Kind(
    wire="responses",
    key_variables=("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    key_headers=("api-key",),
    vendor="azure",
    example="DEPLOYMENT",
    cloud=Cloud(
        name="Azure",
        library="azure.identity",
        sign_in="az login",
        hosts=r".+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
        variables=(
            *("AZURE_OPENAI_ENDPOINT", "ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_BASE_URL"),
            *("AZURE_TENANT_ID", "AZURE_CLIENT_ID"),
        ),
        secrets=("AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PASSWORD", "AZURE_PASSWORD"),
    ),
)
_BEDROCK = Kind(
    key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
    vendor="aws",
    example="global.anthropic.claude-sonnet-5-5",
    cloud=Cloud(
        name="AWS",
        library="botocore",
        sign_in="aws sso login",
        hosts=r"bedrock-runtime(-fips)?\.[a-z0-9-]+\.amazonaws\.com",
        variables=(
            *("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_ROLE_ARN"),
            *("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL"),
        ),
        secrets=(
            *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
            "AWS_CONTAINER_AUTHORIZATION_TOKEN",
        ),
    ),
)
_VERTEX = Kind(
    key_variables=("CLOUDSDK_AUTH_ACCESS_TOKEN",),
    vendor="google",
    example="claude-sonnet-5-5",
    cloud=Cloud(
        name="Google Cloud",
        library="google.auth",
        sign_in="gcloud auth application-default login",
        hosts=r"([a-z0-9-]+-)?aiplatform(\.[a-z]+\.rep)?\.googleapis\.com",
        variables=(
            *("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "GOOGLE_VERTEX_BASE_URL"),
            *("ANTHROPIC_VERTEX_PROJECT_ID", "CLOUD_ML_REGION", "ANTHROPIC_VERTEX_BASE_URL"),
            "GOOGLE_APPLICATION_CREDENTIALS",
        ),
    ),
)
_FOUNDRY = replace(
    _AZURE,
    wire="messages",
    key_variables=("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"),
    key_headers=("x-api-key", "api-key"),
)

KINDS = {
    "anthropic": Kind(
        wire="messages",
        url="https://api.anthropic.com",
        url_variable="ANTHROPIC_BASE_URL",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        key_headers=("x-api-key",),
        vendor="anthropic",
        example="claude-sonnet-5-5",
    ),
    "openai": Kind(
        wire="responses",
        url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
        vendor="openai",
        example="gpt-5.5",
    ),
    "openai-chat": Kind(
        url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
        vendor="openai",
    ),
    OLLAMA: Kind(wire="ollama", url="http://127.0.0.1:11434", url_variable="OLLAMA_HOST"),
    "openrouter": Kind(
        url="https://openrouter.ai/api/v1", key_variables=("OPENROUTER_API_KEY",), vendor="openrouter"
    ),
    "gemini": Kind(
        url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        vendor="google",
    ),
    "groq": Kind(url="https://api.groq.com/openai/v1", key_variables=("GROQ_API_KEY",), vendor="groq"),
    "deepseek": Kind(url="https://api.deepseek.com", key_variables=("DEEPSEEK_API_KEY",), vendor="deepseek"),
    "xai": Kind(url="https://api.x.ai/v1", key_variables=("XAI_API_KEY",), vendor="x-ai"),
    AZURE: replace(_AZURE, claude=_FOUNDRY),
    BEDROCK: replace(_BEDROCK, claude=replace(_BEDROCK, wire="messages")),
    VERTEX: replace(_VERTEX, claude=replace(_VERTEX, wire="messages")),
}


def kind_of(name: str) -> Kind:
    """Return how the model `KIND:MODEL` is served."""
    kind, model = split_model(name)
    # The ARN of one of Bedrock's application profiles hides its model.
    is_claude = re.search(r"claude|opus|sonnet|haiku|application-inference-profile", model.lower())
    return (is_claude and KINDS[kind].claude) or KINDS[kind]


def split_model(name: str) -> tuple[str, str]:
    """Split `KIND:MODEL` into the kind and the model, which may hold colons of its own."""
    kind, colon, model = (part.strip() for part in name.partition(":"))
    if kind not in (*KINDS, LOCAL):
        hint = suggest(kind, (*KINDS, LOCAL)) if colon else "Write it as KIND:MODEL."
        raise UsageError("unknown_model", f"`{name}` does not start with a kind of model.", hint)
    if not model:
        example = KINDS[kind].example if kind in KINDS else "HUB_ID_OR_FOLDER"
        raise UsageError("unknown_model", f"`{name}` names no model.", f"Write it as `{kind}:{example}`.")
    return kind, model
