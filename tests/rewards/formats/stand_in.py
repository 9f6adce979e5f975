"""A loopback server with the request and reply shapes that vLLM and llama.cpp document."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import torch


@contextmanager
def serving(routes):
    """Yield the URL and the requests made. A route maps a body to a reply or (status, reply)."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(None)

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            requests.append((self.path, body))
            self.answer(body)

        def answer(self, body):
            with torch.no_grad():
                result = routes.get(self.path, lambda _: (404, {"detail": "Not Found"}))(body)
            status, reply = result if isinstance(result, tuple) else (200, result)
            content = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}/v1", requests
    finally:
        server.shutdown()
        server.server_close()


def _activated(logits, body, flag, default):
    """`flag` is the name that this version of vLLM knows. It ignores the others."""
    if not body.get(flag, default):
        return logits
    return logits.sigmoid() if logits.shape[-1] == 1 else logits.softmax(-1)


def pooling_reply(data):
    item = {"index": 0, "object": "pooling", "data": data}
    return {"id": "pool-1", "object": "list", "created": 0, "model": "m", "data": [item]}


def pooling(token_logits, *, step_tag_id=None, flag=None, activation=True, flat=False):
    """/pooling: a row for every token, or with a step tag for every token that is the tag."""

    def route(body):
        ids = torch.tensor(body["input"])
        rows = _activated(token_logits(ids), body, flag, activation)
        rows = rows if step_tag_id is None else rows[ids == step_tag_id]
        return pooling_reply((rows.flatten() if flat else rows).tolist())

    return {"/pooling": route}


def classify(logits, *, flag=None, activation=True):
    def route(body):
        probs = _activated(logits(torch.tensor(body["input"])), body, flag, activation).tolist()
        item = {"index": 0, "label": "LABEL_0", "probs": probs, "num_classes": len(probs)}
        return {"id": "classify-1", "object": "list", "created": 0, "model": "m", "data": [item]}

    return {"/classify": route}


def _likeliest(next_logits, ids, count):
    values, tokens = next_logits(torch.tensor(ids)).log_softmax(-1).sort(descending=True)
    return list(zip(tokens.tolist(), values.tolist(), strict=True))[:count]


def llama_cpp(next_logits, *, context=4096):
    def route(body):
        listed = _likeliest(next_logits, body["prompt"][-context:], body["n_probs"])
        top = [{"id": token, "token": "?", "bytes": [63], "logprob": v} for token, v in listed]
        return {
            "content": "?",
            "truncated": len(body["prompt"]) > context,
            "completion_probabilities": [top[0] | {"top_logprobs": top}],
        }

    return {"/completion": route}


def vllm_completions(next_logits):
    def route(body):
        if body["logprobs"] > 20:
            return 400, {"error": {"message": "Requested more log-probabilities than allowed"}}
        prefix = "token_id:" if body.get("return_tokens_as_token_ids") else ""
        top = {
            f"{prefix}{t}": v for t, v in _likeliest(next_logits, body["prompt"], body["logprobs"])
        }
        return {"choices": [{"index": 0, "text": "?", "logprobs": {"top_logprobs": [top]}}]}

    return {"/v1/completions": route}
