"""A scripted OpenAI-compatible server on loopback, and the replies that it can be told to give."""

import json
import math
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rewardvet.chain import Chain

PROBLEM = "A box holds 4 pens. How many pens are in 3 boxes?"
STEPS = ("Each box holds 4 pens.", "So 3 boxes hold 12 pens.")


def chain(*steps, reference="12", **more):
    return Chain("c", PROBLEM, steps or STEPS, reference=reference, **more)


@dataclass
class Raw:
    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


def chat(text, finish="stop", top=None, prompt_tokens=0, **choice):
    """A chat completion. `top` gives the first token's alternatives and their probabilities."""
    logprobs = None
    if top:
        listed = [{"token": t, "logprob": math.log(p) if p else -9999.0} for t, p in top.items()]
        logprobs = {"content": [{**listed[0], "top_logprobs": listed}]}
    message = {"role": "assistant", "content": text}
    return {
        "choices": [{"message": message, "finish_reason": finish, "logprobs": logprobs} | choice],
        "usage": {"completion_tokens": 3, "prompt_tokens": prompt_tokens},
    }


def asked(body):
    """The last message of a request."""
    return body["messages"][-1]["content"]


class StandIn:
    """`answer(body)` gives each POST's reply: a dict, a Raw, or the text of a chat completion."""

    def __init__(self, answer, pages=None):
        self.bodies, self.paths, self.headers = [], [], []
        self.pages = pages or {}
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                outer.headers.append(self.headers)
                self.reply(outer.pages.get(self.path, Raw(404)))

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                outer.bodies.append(body)
                outer.paths.append(self.path)
                outer.headers.append(self.headers)
                reply = answer(body) if callable(answer) else answer
                self.reply(chat(reply) if isinstance(reply, str) else reply)

            def reply(self, reply):
                raw = reply if isinstance(reply, Raw) else Raw(200, reply)
                data = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
                self.send_response(raw.status)
                headers = {"content-length": str(len(data)), "retry-after-ms": "1"}
                if "retry-after" in raw.headers:
                    del headers["retry-after-ms"]
                for name, value in (headers | raw.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        class Quiet(ThreadingHTTPServer):
            request_queue_size = 128

            def handle_error(self, *_):
                pass

        self._server = Quiet(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
