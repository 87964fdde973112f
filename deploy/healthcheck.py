"""The image's health check: exits with 0 if the worker in this container is ready."""

import os
import sys
from http import HTTPStatus
from http.client import HTTPConnection

host, _, port = os.environ["PBV_METRICS_ADDRESS"].rpartition(":")
host = {"0.0.0.0": "127.0.0.1", "[::]": "::1"}.get(host, host.strip("[]"))
try:
    http = HTTPConnection(host, int(port), timeout=4)
    http.request("GET", "/readyz")
    response = http.getresponse()
except OSError as error:
    sys.exit(f"No worker answers on port {port}: {error}")
print(response.read().decode(), end="")
sys.exit(response.status != HTTPStatus.OK)
