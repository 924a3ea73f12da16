"""For gunicorn. Each worker answers with its process id and a key's owner."""

import json
import os
from wsgiref.types import StartResponse, WSGIEnvironment

import ringway

ring = ringway.Client(os.environ["RINGWAY_URL"], os.environ["RINGWAY_TOKEN"]).ring("cache")


def app(_: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    start_response("200 OK", [])
    return [json.dumps([os.getpid(), ring.lookup("key")]).encode()]
