"""The images' health check, since they have no curl. urllib would obey a proxy variable."""

import os
import sys
from http.client import HTTPConnection

connection = HTTPConnection("127.0.0.1", int(os.environ.get("DIGITS_PORT") or 8000), timeout=4)
try:
    connection.request("GET", "/readyz")
    response = connection.getresponse()
except OSError as error:
    sys.exit(f"No answer: {error}")
print(response.read().decode())
sys.exit(response.status != 200)
