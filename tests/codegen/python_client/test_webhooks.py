"""Verifying and parsing the requests that an API sends."""

import base64
import hmac
import time

import pytest

KEY, OTHER = b"0123456789abcdef", b"fedcba9876543210"
PAYLOAD = '{"type": "left", "data": {"gate": 3, "id": "é"}}'.encode()


def secret(key):
    return f"whsec_{base64.b64encode(key).decode()}"


def signed(*keys, age=0):
    timestamp = str(int(time.time()) - age)
    digests = (hmac.digest(key, f"m1.{timestamp}.".encode() + PAYLOAD, "sha256") for key in keys)
    signatures = " ".join(f"v1,{base64.b64encode(one).decode()}" for one in digests)
    return {"Webhook-Id": "m1", "Webhook-Timestamp": timestamp, "Webhook-Signature": signatures}


def test_a_signed_webhook_is_parsed_as_its_own_model(sdk, models):
    event = sdk.parse_webhook(PAYLOAD, signed(OTHER, KEY), secret(KEY))
    assert (type(event).__name__, event.data) == ("PostLeftBody", models.Scan(gate=3, id="é"))
    assert sdk.parse_webhook(PAYLOAD.decode(), signed(KEY), [secret(OTHER), secret(KEY)]) == event
    assert sdk.parse_unverified_webhook(PAYLOAD) == event
    with pytest.raises(ValueError, match="validation error"):
        sdk.parse_unverified_webhook('{"type": "new"}', strict=True)


@pytest.mark.parametrize(
    ("payload", "key", "age", "changes", "message"),
    [
        (PAYLOAD + b" ", KEY, 0, {}, "No signature"),
        (PAYLOAD, OTHER, 0, {}, "No signature"),
        (PAYLOAD, KEY, 0, {"Webhook-Id": "m2"}, "No signature"),
        (PAYLOAD, KEY, 0, {"Webhook-Signature": "v1,é v1a"}, "No signature"),
        (PAYLOAD, KEY, 0, {"Webhook-Signature": ""}, "`webhook-signature` is missing"),
        (PAYLOAD, KEY, 0, {"Webhook-Timestamp": "nan"}, "not within 300"),
        (PAYLOAD, KEY, 400, {}, "not within 300"),
        (PAYLOAD, KEY, -400, {}, "not within 300"),
    ],
)
def test_any_other_is_refused(sdk, payload, key, age, changes, message):
    with pytest.raises(sdk.WebhookVerificationError, match=message):
        sdk.parse_webhook(payload, signed(key, age=age) | changes, secret(KEY))


@pytest.mark.parametrize("unset", ["", "whsec_", None, "not base64!"])
def test_a_secret_that_is_not_set_verifies_nothing(sdk, unset):
    with pytest.raises(ValueError, match="must be base64"):
        sdk.verify_webhook(PAYLOAD, signed(b""), unset)
