"""Amazon MSK's IAM login. librdkafka knows it only as OAUTHBEARER, with tokens that AWS's signer makes."""

import os
import re
from collections.abc import Mapping
from typing import Any

from worker.errors import Unavailable, UsageError

_MECHANISM = "AWS_MSK_IAM"
_MECHANISM_KEYS = ("sasl.mechanism", "sasl.mechanisms")
_BROKER_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com")


def with_iam_login(properties: Mapping[str, Any], servers: str) -> dict[str, Any]:
    """Translates `sasl.mechanism=AWS_MSK_IAM`, as Java clients write it. Leaves other logins alone."""
    if _MECHANISM not in map(properties.get, _MECHANISM_KEYS):
        return dict(properties)
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    except ImportError:
        raise UsageError(f"{_MECHANISM} needs AWS's signer: pip install 'pbv-worker[msk]'.") from None
    region = _region(servers)

    def token(_config: str | None) -> tuple[str, float]:
        signed, expires_ms = MSKAuthTokenProvider.generate_auth_token(region)
        return signed, expires_ms / 1000

    try:
        token(None)  # a client would wait 10 s for its first token, and then not say why it got none
    except Exception as error:
        raise Unavailable(
            f"Cannot sign in to MSK in {region}: AWS's signer failed with {type(error).__name__}. "
            "Give this process AWS credentials, through a role, AWS_PROFILE or AWS_ACCESS_KEY_ID."
        ) from None
    others = {key: value for key, value in properties.items() if key not in _MECHANISM_KEYS}
    return {"security.protocol": "SASL_SSL", **others, "sasl.mechanism": "OAUTHBEARER", "oauth_cb": token}


def _region(servers: str) -> str:
    if named := _BROKER_HOST.search(servers):
        return named[1]
    if region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"):
        return region
    raise UsageError(f"{_MECHANISM} needs the cluster's region, which {servers!r:.80} lacks. Set AWS_REGION.")
