"""Gets credentials from a cloud's own library, as a child process.

The libraries read the process's environment, block, and take tens of megabytes.
"""

import sys
from datetime import UTC
from typing import Any

import msgspec

from retinue.models.kinds import AZURE, BEDROCK, VERTEX, kind_of, split_model

_NETWORK_ERRORS = {"ConnectionError", "Timeout", "HTTPClientError", "ServiceRequestError"}


class Grant(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    """Credentials that a cloud has granted."""

    token: str | None
    access_key: str = ""
    secret_key: str = ""
    expires: float | None = None
    headers: dict[str, str] = {}
    defaults: dict[str, str] = {}
    """The region or project that comes with the login, under the variable that would overrule it."""

    def __repr__(self) -> str:
        return "Grant()"


class NoGrant(msgspec.Struct, frozen=True, tag=True):
    reason: str
    is_unreachable: bool = False


def main() -> None:
    model = sys.stdin.read()
    try:
        answer: Grant | NoGrant = {AZURE: _azure, BEDROCK: _aws, VERTEX: _google}[split_model(model)[0]](
            model
        )
    except Exception as error:  # The libraries share no base class, and pass on what their parsers raise.
        answer = NoGrant(str(error.args[0] if error.args else error), _is_network_error(error))
    sys.stdout.buffer.write(msgspec.json.encode(answer))


def _azure(model: str) -> Grant:
    from azure.identity import DefaultAzureCredential

    service = "ai" if kind_of(model).wire == "messages" else "cognitiveservices"
    token = DefaultAzureCredential().get_token(f"https://{service}.azure.com/.default")
    return Grant(token=token.token, expires=token.expires_on)


def _aws(model: str) -> Grant:
    from botocore.exceptions import NoCredentialsError
    from botocore.session import Session

    session = Session()
    if not (credentials := session.get_credentials()):
        raise NoCredentialsError
    keys = credentials.get_frozen_credentials()
    expiry = getattr(credentials, "_expiry_time", None)  # As the AWS CLI reads it: there is no public name.
    return Grant(
        token=keys.token,
        access_key=keys.access_key,
        secret_key=keys.secret_key,
        expires=expiry and expiry.timestamp(),
        defaults={"AWS_DEFAULT_REGION": session.get_config_variable("region") or ""},
    )


def _google(model: str) -> Grant:
    from google.auth import default
    from google.auth.transport.requests import Request

    credentials: Any
    credentials, project = default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
    credentials.refresh(Request())
    billed = credentials.quota_project_id
    return Grant(
        token=credentials.token,
        expires=credentials.expiry and credentials.expiry.replace(tzinfo=UTC).timestamp(),
        headers={"x-goog-user-project": billed} if billed else {},
        defaults={"GOOGLE_CLOUD_PROJECT": project or billed or ""},
    )


def _is_network_error(error: BaseException | None) -> bool:
    if error is None:
        return False
    names = {each.__name__ for each in type(error).__mro__}
    return bool(names & _NETWORK_ERRORS) or _is_network_error(error.__cause__)
