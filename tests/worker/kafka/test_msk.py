"""The IAM login's translation, with AWS's own signer. It signs offline, and no client is made."""

import base64
import sys
import time

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

from worker.errors import Unavailable, UsageError
from worker.kafka.msk import with_iam_login

IAM = {"sasl.mechanism": "AWS_MSK_IAM"}
SERVERS = "b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com:9098"


@pytest.fixture(autouse=True)
def made_up_credentials(monkeypatch, tmp_path):
    for name in ("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "made-up-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-secret")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))


def test_the_token_is_signed_for_the_brokers_region_and_expires_in_seconds():
    properties = with_iam_login(IAM, SERVERS)
    token, expires = properties.pop("oauth_cb")(None)
    assert properties == {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER"}
    assert base64.urlsafe_b64decode(token + "==").startswith(b"https://kafka.eu-west-1.amazonaws.com/")
    assert 0 < expires - time.time() <= 900


def test_a_missing_region_signer_or_credential_is_named(monkeypatch):
    with pytest.raises(UsageError, match="Set AWS_REGION"):
        with_iam_login(IAM, "kafka:9098")
    monkeypatch.setattr(MSKAuthTokenProvider, "generate_auth_token", lambda region: None.access_key)
    with pytest.raises(Unavailable, match="AWS credentials"):
        with_iam_login(IAM, SERVERS)
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    with pytest.raises(UsageError, match=r"pbv-worker\[msk\]"):
        with_iam_login(IAM, SERVERS)
