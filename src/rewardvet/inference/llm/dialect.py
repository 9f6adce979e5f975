"""Find out what a server is and what it can do. Servers differ in ways that fail silently."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from rewardvet.inference.http import Server, ServerError
from rewardvet.inference.llm.wire import expecting, read_openai

CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}


@dataclass(frozen=True, slots=True)
class Listing:
    """What /v1/models says: the server's maker, marks of the weights, and llama.cpp's context."""

    maker: str = ""
    weights: str = ""
    context: int | None = None

    @property
    def is_llama_cpp(self) -> bool:
        return self.maker == "llamacpp"

    @property
    def names_its_stop(self) -> bool:
        return self.maker in ("llamacpp", "vllm", "sglang")


def read_listing(server: Server, name: str) -> Listing:
    try:
        with expecting("a list of models"):
            entries = server.get("models")["data"]
            # llama.cpp answers to any name.
            entry = next((e for e in entries if e["id"] == name), None) or entries[0]
            maker = str(entry.get("owned_by"))
            if entry["id"] != name and maker != "llamacpp":
                return Listing(maker)
            weights = json.dumps([entry.get(key) for key in ("id", "root", "meta")])
            return Listing(maker, weights, int((entry.get("meta") or {}).get("n_ctx") or 0) or None)
    except ServerError:
        return Listing()


def is_transformers_serve(server: Server) -> bool:
    try:
        with expecting("a schema"):
            return "/load_model" in server.get("/openapi.json")["paths"]
    except ServerError:
        return False


def continues_a_reply(server: Server, name: str) -> Literal["yes", "no", "perhaps"]:
    """Whether chat goes on from an assistant's unfinished message, judged by the tokens counted.

    A server that closes the message and opens another adds several tokens to a one-token message.
    "perhaps" is for a server that counts nothing, or a template that trims white space.
    """

    def ask(prefix: str) -> tuple[int, str]:
        body: dict[str, Any] = {"model": name, "max_tokens": 1, "temperature": 0}
        body["messages"] = [{"role": "user", "content": "Count."}]
        if prefix:
            body["messages"].append({"role": "assistant", "content": prefix})
        reply = server.post("chat/completions", body | (CONTINUE if prefix else {}))
        text = read_openai(reply, 1).text
        with expecting("a completion"):
            return int((reply.get("usage") or {}).get("prompt_tokens") or 0), text

    try:
        (bare, _), (one, _), (spaced, text) = ask(""), ask("Q"), ask("Q\n\n")
    except ServerError as error:
        if error.status in (400, 422):
            return "no"
        raise
    if one - bare > 2 or text.startswith("Q\n\n"):
        return "no"
    return "yes" if bare < one < spaced else "perhaps"
