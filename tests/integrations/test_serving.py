"""A real server on a free loopback port."""

import base64
import http.client
import json
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

import rewardvet
from rewardvet.chain import Chain
from rewardvet.errors import InputError, RunError
from rewardvet.inference.http import key_variable
from rewardvet.integrations import OpenRLHFReward
from rewardvet.integrations.serving import running
from rewardvet.integrations.serving.app import make_app
from rewardvet.integrations.serving.batcher import Batcher
from rewardvet.reward import RewardInfo, Score
from rewardvet.rewards.loading import load_reward
from tests.rewards.functions import CHAINS, STEP_LENGTHS, function, scored, totals, write


def step_lengths(steps):
    return [len(step) for step in steps]


class Held:
    """A reward whose calls wait until the test lets them go."""

    def __init__(self):
        self.info = RewardInfo("held", fingerprint="v1")
        self.entered, self.release = threading.Event(), threading.Event()
        self.sizes = []

    def score(self, chains):
        self.sizes.append(len(chains))
        self.entered.set()
        assert self.release.wait(60)
        return [Score(float(chain.response)) for chain in chains]


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(
            model, *, token=None, capacity=100, max_bytes=10_000, unscored="raise", **options
        ):
            adapter = OpenRLHFReward(model, unscored=unscored, **options)
            batcher = Batcher(adapter.score, capacity)
            listener = stack.enter_context(running.bind("127.0.0.1", 0, token))
            listener.listen(100)
            server = running.make_server(
                make_app(adapter, batcher, token=token, max_bytes=max_bytes)
            )
            thread = threading.Thread(target=running.run, args=(server, listener, batcher))
            url = running.url_of(listener)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return url

        yield start


def ask(url, path, body=None, **headers):
    with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)) as client:
        content = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = {"Content-Type": "application/json", **headers}
        client.request("GET" if body is None else "POST", path, content, headers)
        response = client.getresponse()
        return response.status, json.loads(response.read())


def chains(*responses):
    return {"chains": [{"problem": "p", "response": str(text)} for text in responses]}


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_native_route_gives_score_rows(serve):
    body = {
        "chains": [
            {"id": "é\ud800", "problem": "p", "response": "One. Three \ud800."},
            {"problem": "p", "steps": ["a. b", "c"]},
            {"problem": "p", "response": ""},
        ]
    }
    url = serve(step_lengths, split="sentence")
    first, second, third = ask(url, "/score", body)[1]["scores"]
    assert first == {"id": "é\ud800", "step_scores": [4, 8], "score": 4, "unscored": None}
    assert (second["step_scores"], third["score"]) == ([4, 1], None)
    assert ask(url, "/health")[1]["unscored"] == 1
    assert {"/score", "/get_reward"} <= ask(url, "/openapi.json")[1]["paths"].keys()


def test_get_reward_gives_an_unscored_item_only_the_value_that_was_chosen(serve):
    body = {"query": ["Q: abc</s>", "Q: </s>"], "prompts": ["Q: "] * 2, "labels": [None, 3]}
    assert ask(serve(step_lengths, unscored=-1), "/get_reward", body) == (
        200,
        {"rewards": [3, -1], "scores": [3, -1], "extra_logs": {"unscored": [0, 1]}},
    )
    status, reply = ask(serve(step_lengths), "/get_reward", body)
    assert status == 422 and "--unscored" in reply["detail"]


def test_bad_requests_get_a_clear_4xx_and_the_server_goes_on(serve):
    url = serve(step_lengths, capacity=5)
    for path, body, status, words in [
        ("/score", b"{", 422, "JSON"),
        ("/score", b"\xff\xfe\xfd", 400, "body"),
        ("/score", b"[" * 9000, 400, "body"),
        ("/score", b'{"chains": NaN}', 422, "chains"),
        ("/score", {"chains": [{"problem": "p"}]}, 422, "response or steps"),
        ("/score", {"chains": [{"problem": 1, "steps": []}]}, 422, "chains.0.problem"),
        ("/get_reward", {"query": ["a"]}, 422, "prompts"),
        ("/get_reward", {"query": ["a"], "prompts": []}, 422, "as many"),
        ("/get_reward", {"query": ["ab"], "prompts": ["a"], "labels": [{}, {}]}, 422, "as many"),
        ("/score", {"chains": [{"problem": "p", "steps": [], "siblings": "x"}]}, 422, "groups"),
        ("/score", chains(*range(6)), 413, "at most 5"),
        ("/score", chains("x" * 20_000_000), 413, "10000 bytes"),
        ("/score", iter([b" " * 6000] * 3), 413, "10000 bytes"),
    ]:
        found, reply = ask(url, path, body)
        assert (found, words in reply["detail"]) == (status, True), reply
    assert ask(url, "/score", chains())[1]["scores"] == []
    assert ask(url, "/score", chains("fine"))[0] == 200


def test_waiting_requests_share_a_batch_and_a_full_queue_says_429(serve):
    reward = Held()
    url = serve(reward, capacity=9)
    with ThreadPoolExecutor(9) as pool:
        replies = [pool.submit(ask, url, "/score", chains(0))]
        assert reward.entered.wait(60)
        replies += [pool.submit(ask, url, "/score", chains(n)) for n in range(1, 9)]
        wait_for(lambda: ask(url, "/health")[1]["queued"] == 9)
        assert ask(url, "/score", chains(9))[0] == 429
        reward.release.set()
    assert [reply.result()[1]["scores"][0]["score"] for reply in replies] == list(range(9))
    assert reward.sizes == [1, 8]
    assert ask(url, "/score", chains(9))[0] == 200


def test_a_request_that_breaks_the_reward_fails_alone():
    reward = Held()
    reward.release.set()
    with closing(Batcher(reward.score, 10)) as batcher:
        bad, good = (batcher.submit([Chain("", "p", (text,))]) for text in ("x", "2"))
    batcher.work()
    assert reward.sizes == [2, 1, 1]
    assert isinstance(bad.exception(), ValueError)
    assert good.result() == [Score(2.0)]


def test_a_token_guards_all_but_health(serve, monkeypatch):
    url = serve(step_lengths, token="open-sesame")
    basic = "Basic " + base64.b64encode(b"any:open-sesame").decode()
    statuses = [
        ask(url, "/score", chains("a"), Authorization=given)[0]
        for given in ("", "Bearer wrong", "Bearer é", "Basic ?", "Bearer open-sesame", basic)
    ]
    assert statuses == [401, 401, 401, 401, 200, 200]
    assert (ask(url, "/health")[0], ask(url, "/info")[0]) == (200, 401)
    with pytest.raises(InputError, match=key_variable(url)):
        load_reward(url)
    monkeypatch.setenv(key_variable(url), "open-sesame")
    assert totals(url) == [4, 1, 3]


def test_another_address_needs_a_token_and_a_taken_port_is_named(cli, monkeypatch):
    monkeypatch.delenv(running.TOKEN_VARIABLE, raising=False)
    # The model does not exist, so nothing would listen even if the check failed.
    status, _, err = cli("serve", "python:none.py:f", "--host", "0.0.0.0", "--port", 0)
    assert status == 2 and running.TOKEN_VARIABLE in err
    with running.bind("127.0.0.1", 0, None) as taken:
        taken.listen()
        status, _, err = cli("serve", "python:none.py:f", "--port", taken.getsockname()[1])
    assert status == 2 and "--port" in err


def test_a_served_reward_is_a_model(serve):
    model = function(STEP_LENGTHS)
    url = serve(model, aggregate="mean", threshold=2, capacity=16, max_bytes=300)
    many = [*CHAINS, *(Chain(str(n), "p", ("a\n\nb", "x" * n)) for n in range(1, 60))]
    assert scored(url, many) == scored(model, many, aggregate="mean")
    assert totals(url, aggregate="last") == [7, 1, 5]
    info = load_reward(url).info
    assert (info.aggregate, info.threshold, info.fingerprint) == ("mean", 2, None)
    assert "413" in scored(url, [Chain("big", "p", ("x" * 300,))])[0].unscored


def test_a_served_function_gets_whole_rows_and_groups(serve):
    def weight(completions, reference, tests):
        most = max(len(each[-1]["content"]) for each in completions)
        rows = zip(completions, reference, tests, strict=True)
        return [len(c[-1]["content"]) / most + r["bonus"] + len(t) for c, r, t in rows]

    rows = [
        {
            "problem": f"p{n % 2}",
            "response": [{"role": "assistant", "content": "x" * (n + 1)}],
            "reference": {"bonus": n},
            "tests": [1] * (n % 3),
        }
        for n in range(80)
    ]
    expected = [0] * 80
    for p in range(2):
        columns = ([row[key] for row in rows[p::2]] for key in ("response", "reference", "tests"))
        expected[p::2] = weight(*columns)
    url = serve([weight], capacity=400, max_bytes=40_000)
    assert [row["score"] for row in rewardvet.score(url, rows).rows] == expected
    assert [row["score"] for row in ask(url, "/score", {"chains": rows})[1]["scores"]] == expected
    assert load_reward(url).info.terms == (("weight", 1),)


def test_a_client_caches_by_what_is_served_and_notices_a_swap(serve):
    reward = Held()
    reward.release.set()
    url = serve(reward)
    one, two = ([Chain("", "p", (text,))] for text in "12")
    assert totals(url, one) == totals(url, one) == [1]
    assert reward.sizes == [1]
    client = load_reward(url)
    reward.info = RewardInfo("held", fingerprint="v2")
    with pytest.raises(RunError, match="another model"):
        client.score(two)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_the_command_finishes_what_it_accepted_before_it_stops(number):
    model = function("""
        import os, signal, time
        def f(response):
            signal.signal(signal.SIGALRM, signal.SIG_DFL)  # works on the main thread only
            while not os.path.exists("go"):
                time.sleep(0.01)
            return int(response)
    """)
    main = "from rewardvet.cli.app import main; main()"
    command = [sys.executable, "-c", main, "serve", model, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as server, ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(4))
        stack.callback(server.kill)
        url = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
        replies = [pool.submit(ask, url, "/score", chains(n)) for n in range(4)]
        wait_for(lambda: ask(url, "/health")[1]["queued"] == 4)
        server.send_signal(number)
        time.sleep(0.3)  # uvicorn looks for the signal ten times a second
        write(Path("go"), "")
        assert [reply.result()[1]["scores"][0]["score"] for reply in replies] == [0, 1, 2, 3]
        out, err = server.communicate(timeout=60)
    assert (server.returncode, json.loads(out)["items"], err) == (0, 4, "")


def test_the_command_takes_long_responses_and_outlives_a_crash():
    model = function("""
        import os
        def f(response): return os._exit(0) if response == "crash" else len(response)
    """)
    main = "from rewardvet.cli.app import main; main()"
    command = [sys.executable, "-c", main, "serve", model, "--port", "0"]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as server, ExitStack() as stack:
        stack.callback(server.kill)
        url = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
        texts = ["crash", *("word " * (26_000 + n) + "end" for n in range(64))]
        body = {"chains": [{"problem": "p", "response": text} for text in texts]}
        first, *others = ask(url, "/score", body)[1]["scores"]
    assert first["unscored"].startswith("crashed: ")
    assert [each["score"] for each in others] == list(map(len, texts[1:]))
