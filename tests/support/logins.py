"""Made-up subscription logins, with the scripted server standing in for the vendors' own hosts.

The server is the project's proxy, and answers these hosts itself with a certificate that the project trusts.
"""

import json
import ssl
from datetime import UTC, datetime, timedelta

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOSTS = ("api.anthropic.com", "chatgpt.com", "auth.openai.com", "api.openai.com", "opencode.ai")
_FAR_FUTURE = 4_102_444_800
_NO_RESOLVER = """
import socket
def _local_only(host, *rest, _real=socket.getaddrinfo, **more):
    if host not in (None, "localhost", "127.0.0.1", "::1", b"127.0.0.1"):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return _real(host, *rest, **more)
socket.getaddrinfo = _local_only
"""


def sign_in(project, provider, account="first", token="1"):
    """Give an installed Claude Code or Codex a login, and return the token that its requests carry.

    Its key stays in the environment, and no base URL is set, so it reaches its vendor as it does for users.
    """
    stand_in_for_vendors(project)
    return {"claude": _claude, "codex": _codex}[provider](project, account, f"made-up-{account}-{token}")


def stand_in_for_vendors(project):
    if project.server.tunnels:
        return
    authority, certificate = _certificates()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(project.write(project.home / "vendors/server.pem", certificate))
    project.server.tunnels = {f"{host}:443": tls for host in HOSTS}
    trusted = str(project.write(project.home / "vendors/authority.pem", authority))
    project.environ |= {"SSL_CERT_FILE": trusted, "NODE_EXTRA_CA_CERTS": trusted}
    project.on_startup(_NO_RESOLVER)


def _claude(project, account, token):
    project.environ.pop("ANTHROPIC_BASE_URL", None)
    login = {"accessToken": token, "refreshToken": f"{token}-refresh", "expiresAt": _FAR_FUTURE * 1000}
    login |= {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
    project.write(project.home / ".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    owner = {"accountUuid": account, "organizationUuid": "organization", "emailAddress": "a@example.invalid"}
    project.write(project.home / ".claude.json", json.dumps({"oauthAccount": owner}))
    return token


def _codex(project, account, token):
    project.environ.pop("OPENAI_BASE_URL", None)
    owner = {"chatgpt_plan_type": "pro", "chatgpt_account_id": account, "chatgpt_user_id": "user"}
    claims = {"email": "a@example.invalid", "exp": _FAR_FUTURE, "jti": token}
    signed = jwt.encode(claims | {"https://api.openai.com/auth": owner}, "made-up" * 5)
    tokens = {"id_token": signed, "access_token": signed, "refresh_token": token, "account_id": account}
    login = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}
    project.write(project.home / ".codex/auth.json", json.dumps(login))
    # The scripted server does not read zstd.
    features = "[features]\nplugins = false\nenable_request_compression = false\n"
    project.write(project.home / ".codex/config.toml", f"[analytics]\nenabled = false\n{features}")
    return signed


def _certificates():
    """Return an authority's certificate, and a server's with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)

    def issue(subject, *extensions):
        names = (x509.Name.from_rfc4514_string(f"CN={name}") for name in ("authority", subject))
        period = now - timedelta(days=1), now + timedelta(days=1)
        builder = x509.CertificateBuilder(*names, key.public_key(), x509.random_serial_number(), *period)
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    server = issue("server", x509.SubjectAlternativeName([x509.DNSName(host) for host in HOSTS]))
    return issue("authority", x509.BasicConstraints(ca=True, path_length=None)), server + secret
