import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardvet.errors import InputError
from rewardvet.rewards.names import ModelName, parse_model


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Qwen/Qwen2.5-Math-PRM-7B", ModelName("", "Qwen/Qwen2.5-Math-PRM-7B")),
        ("./run@2", ModelName("", "./run@2")),
        (r"C:\models\prm", ModelName("", r"C:\models\prm")),
        ("critic:org/model", ModelName("critic", "org/model")),
        ("judge:llama3:8b@http://h:1/v1/", ModelName("judge", "llama3:8b", "http://h:1/v1")),
        ("org/prm@https://[::1]:80/v1", ModelName("", "org/prm", "https://[::1]:80/v1")),
        ("http://127.0.0.1:8000", ModelName("served", url="http://127.0.0.1:8000")),
        (r"python:C:\my dir\r.py:Class.f", ModelName("python", r"C:\my dir\r.py", None, "Class.f")),
        ("recorded:a:b@http://c.jsonl", ModelName("recorded", "a:b@http://c.jsonl")),
    ],
)
def test_a_model_string_is_taken_apart(text, expected):
    assert parse_model(text) == expected


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        (" ", "empty"),
        ("python:reward.py", "python:FILE.py:FUNCTION"),
        ("reward.py:f", "python:reward.py:f"),
        ("rollouts.jsonl", "MODEL comes before DATA"),
        ("jugde:gpt", "judge:"),
        ("judge:", "name is missing"),
        ("judge:http://h/v1", "judge:NAME@URL"),
        ("judge:gpt@localhost:8000", "http://"),
        ("http://h:port", "malformed"),
    ],
)
def test_a_near_miss_names_the_remedy(text, remedy):
    with pytest.raises(InputError, match=remedy):
        parse_model(text)


@pytest.mark.parametrize("url", ["http://me:hunter2@h/v1", "http://h/v1?key=hunter2"])
def test_a_key_in_a_url_is_refused_and_not_repeated(url):
    with pytest.raises(InputError) as refusal:
        parse_model(f"judge:gpt@{url}")
    assert "hunter2" not in str(refusal.value)


FRAGMENTS = [
    "judge:",
    "python:",
    "recorded:",
    "http://",
    "@",
    ":",
    "/",
    "[",
    ".py",
    "f",
    "80",
    "~/",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=8).map("".join))
def test_any_text_is_refused_in_one_line_or_survives_a_round_trip(text):
    try:
        parsed = parse_model(text)
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert parse_model(str(parsed)) == parsed
