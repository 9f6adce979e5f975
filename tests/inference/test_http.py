import socket
import threading
import time

import pytest

from rewardvet.errors import InputError
from rewardvet.inference.http import Server, ServerError, ServerSettings, key_variable
from tests.inference.llm.stand_in import Raw, StandIn

KEY = "sk-not-a-real-key-1234"


def test_replies_keep_their_order_and_concurrency_is_bounded():
    inside, most, lock, together = 0, 0, threading.Lock(), threading.Barrier(3, timeout=20)

    def answer(body):
        nonlocal inside, most
        with lock:
            inside += 1
            most = max(most, inside)
        together.wait()
        time.sleep(0.01)
        with lock:
            inside -= 1
        return body

    bodies = [{"n": n} for n in range(12)]
    with StandIn(answer) as stand_in:
        assert Server(stand_in.url, ServerSettings(concurrency=3)).post_all("x", bodies) == bodies
    assert most == 3


def test_paths_join_the_url_or_its_root():
    with StandIn({}) as stand_in:
        server = Server(stand_in.url + "/")
        server.post("chat/completions", {"text": "a lone \ud800"})
        server.post("/pooling", {})
    assert stand_in.paths == ["/v1/chat/completions", "/pooling"]


def test_429_waits_as_long_as_it_is_told_and_then_succeeds(monkeypatch):
    replies = iter([Raw(429, headers={"retry-after": "7"}), {"ok": True}])
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    with StandIn(lambda _: next(replies)) as stand_in:
        assert Server(stand_in.url).post("x", {}) == {"ok": True}
    assert waits == [pytest.approx(7, abs=0.5)]


@pytest.mark.parametrize(
    ("reply", "reason", "tries"),
    [
        (Raw(500, {"error": {"message": "out of\n\x1b[2Jluck"}}), "HTTP 500 out of [2Jluck", 3),
        (Raw(400, {"detail": "no"}), "server error: HTTP 400 no", 1),
        (Raw(200, "<html>"), "bad reply: not JSON: <html>", 1),
    ],
)
def test_a_failure_is_returned_with_its_reason(reply, reason, tries):
    with StandIn(reply) as stand_in:
        [error] = Server(stand_in.url, ServerSettings(retries=2)).post_all("x", [{}])
    assert isinstance(error, ServerError)
    assert str(error).endswith(reason)
    assert len(stand_in.bodies) == tries


def test_a_silent_server_times_out():
    release = threading.Event()
    with StandIn(lambda _: release.wait(30) and {}) as stand_in:
        [error] = Server(stand_in.url, ServerSettings(timeout=0.1, retries=0)).post_all("x", [{}])
        release.set()
    assert str(error) == "timed out: no reply in 0.1 s"


def test_no_server_at_all_is_bad_input():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        server = Server(f"http://127.0.0.1:{held.getsockname()[1]}/v1", ServerSettings(retries=0))
        with pytest.raises(InputError, match="Start the server"):
            server.post_all("x", [{}])


def test_a_server_that_goes_away_leaves_failures_and_is_not_asked_for_ever():
    with StandIn({}) as stand_in:
        server = Server(stand_in.url, ServerSettings(retries=0, concurrency=1))
        server.post("x", {})
    errors = [str(error) for error in server.post_all("x", [{}] * 40)]
    assert all(error.startswith("no connection: ") for error in errors)
    assert errors[-1].endswith("stopped answering")


@pytest.mark.parametrize(("status", "remedy"), [(401, "REWARDVET_API_KEY_127_0"), (404, "/v1")])
def test_a_wrong_key_or_path_is_bad_input(status, remedy):
    with StandIn(Raw(status)) as stand_in, pytest.raises(InputError, match=remedy):
        Server(stand_in.url).post_all("x", [{}])


def test_a_key_goes_only_to_its_own_server(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "meant-for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "x-api-key: meant-for-openai")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with StandIn({}) as own, StandIn({}) as other:
        monkeypatch.setenv(key_variable(own.url), KEY)
        for stand_in in (own, other):
            Server(stand_in.url).post("x", {})
    assert own.headers[0]["authorization"] == f"Bearer {KEY}"
    assert "authorization" not in other.headers[0]
    assert "meant-for-openai" not in f"{own.headers[0]}{other.headers[0]}"


def test_a_key_can_be_named_or_paired_with_openai_base_url(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", "paired-with-the-url")
    with StandIn({}) as stand_in:
        monkeypatch.setenv("OPENAI_BASE_URL", stand_in.url)
        Server(stand_in.url, ServerSettings(api_key_env="MY_KEY")).post("x", {})
        Server(stand_in.url).post("x", {})
    sent = [headers["authorization"] for headers in stand_in.headers]
    assert sent == [f"Bearer {KEY}", "Bearer paired-with-the-url"]


def test_look_alike_hosts_have_different_key_variables():
    assert key_variable("https://api.my-lab.example/v1") == "REWARDVET_API_KEY_API_MY__LAB_EXAMPLE"
    assert key_variable("https://api-lab.example") != key_variable("https://api.lab.example")


def test_redirects_are_not_followed():
    with (
        StandIn({}) as other,
        StandIn(Raw(307, headers={"location": other.url})) as first,
        pytest.raises(InputError, match="Redirects"),
    ):
        Server(first.url).post_all("x", [{}])
    assert other.bodies == []


def test_a_key_that_the_server_quotes_is_not_repeated(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    replies = iter([Raw(400, {"error": {"message": f"bad key {KEY}"}}), {"text": KEY}])
    with StandIn(lambda _: next(replies)) as stand_in:
        server = Server(stand_in.url, ServerSettings(api_key_env="MY_KEY", concurrency=1))
        error, reply = server.post_all("x", [{}, {}])
    assert str(error).endswith("bad key [key]")
    assert reply == {"text": "[key]"}


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        (f"http://me:{KEY}@127.0.0.1/v1", None),
        (f"http://127.0.0.1/v1?key={KEY}", None),
        ("http://127.0.0.1/v1", KEY),
        ("127.0.0.1:8000", None),
        ("http://127.0.0.1:port/v1", None),
    ],
)
def test_bad_addresses_and_misplaced_keys_are_refused_without_being_quoted(url, variable):
    with pytest.raises(InputError) as refusal:
        Server(url, ServerSettings(api_key_env=variable))
    assert KEY not in str(refusal.value)
