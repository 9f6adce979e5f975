"""The logs of NeMo Gym, lm-eval and verifiers. Their rewards are never taken as verdicts."""

from collections.abc import Iterator, Mapping
from typing import Any

from rewardvet.chain import Chain, Row
from rewardvet.corpus import cells
from rewardvet.corpus.dialogue import (
    as_messages,
    as_turns,
    completion_start,
    content_text,
    problem_of,
    reply_text,
    without_template,
)
from rewardvet.corpus.fields import ALIASES, REFERENCE_NAMES, Fields, plain_reference
from rewardvet.corpus.layouts.common import Context, Entry, as_reference, required
from rewardvet.corpus.layouts.whole_rows import columns_of, holds
from rewardvet.corpus.rows import RowError, bad_field


def read_nemo_gym(fields: Fields, row_id: str, context: Context) -> Iterator[Entry]:
    """A request to the Responses API and, in a rollout, its `response`."""
    request = cells.as_object(
        required(fields, "responses_create_params"), "responses_create_params"
    )
    asked = request.get("input") or _question(fields)
    if isinstance(asked, str):
        asked = [{"role": "user", "content": asked}] if asked else []
    prompt = _chat_messages(asked, "responses_create_params.input")
    response = cells.as_object(fields.get("response"), "response")
    completion = _chat_messages(response.get("output"), "response.output")
    if not prompt:  # the environment opened the exchange
        start = completion_start(as_turns(completion, "response.output") or [], episode=True)
        prompt, completion = completion[:start], completion[start:]
    if instructions := request.get("instructions"):
        prompt.insert(0, {"role": "system", "content": instructions})
    text = reply_text(as_turns(completion, "response.output") or [])
    stated = {"responses_create_params", "verifier_metadata", *ALIASES["problem"], *REFERENCE_NAMES}
    copies = [
        name
        for name, value in fields.items()
        if name in ALIASES["response"]
        or name.startswith("extracted_")
        or (name not in stated and holds(value, text))
    ]
    reference = plain_reference(fields)
    if reference is None and isinstance(hidden := fields.get("verifier_metadata"), Mapping):
        reference = plain_reference(hidden)
    row = Row(prompt, completion or None, reference, columns_of(fields, copies))
    yield _rollout(row_id, _problem(prompt), text if response else None, row, context)


def _chat_messages(items: Any, name: str) -> list[dict[str, Any]]:
    """The items of the Responses API as the chat messages that a reward expects."""
    messages: list[dict[str, Any]] = []
    thoughts = ""
    for listed in cells.as_list(items, name):
        item = cells.as_object(listed, name)
        kind, call_id = item.get("type"), item.get("call_id")
        if kind == "reasoning":
            thoughts += content_text(item.get("content") or item.get("summary"), name)
            continue
        if kind == "function_call":
            if thoughts or not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            function = {"name": item.get("name"), "arguments": item.get("arguments")}
            call = {"id": call_id, "type": "function", "function": function}
            messages[-1].setdefault("tool_calls", []).append(call)
        elif kind == "function_call_output":
            messages.append(
                {"role": "tool", "tool_call_id": call_id, "content": item.get("output")}
            )
        elif "role" in item:
            content = item.get("content")
            if item["role"] == "assistant":
                content = content_text(content, name)
            messages.append({"role": item["role"], "content": content})
        if thoughts and messages and messages[-1]["role"] == "assistant":
            messages[-1]["reasoning_content"], thoughts = thoughts, ""
    if thoughts:  # cut off while reasoning
        messages.append({"role": "assistant", "content": "", "reasoning_content": thoughts})
    return messages


def read_lm_eval(fields: Fields, row_id: str, context: Context) -> Iterator[Entry]:
    """One row of --log_samples. `resps` holds a list of samples for each request."""
    doc = cells.as_object(required(fields, "doc"), "doc")
    used = fields.get("filter")
    if context.shared.setdefault(f"{fields.get('doc_id')} {fields.get('doc_hash')}", used) != used:
        context.warnings["rows that repeat a sample for another filter, left out"] += 1
        return
    requests = cells.as_list(required(fields, "resps"), "resps")
    samples = cells.as_list(requests[0], "resps") if len(requests) == 1 else []
    if not samples or not all(isinstance(sample, str) for sample in samples):
        raise bad_field("resps", "holds no generated text, as in a task scored by likelihood")
    prompt = cells.unpack(required(fields, "arguments"))
    for _ in range(2):  # the first argument of the first request
        if not (prompt and isinstance(prompt, Mapping | list)):
            raise bad_field("arguments", "should hold the arguments of each request")
        prompt = next(iter(prompt.values() if isinstance(prompt, Mapping) else prompt))
    if isinstance(prompt, list) and len(prompt) == 1 and isinstance(prompt[0], str):
        prompt = prompt[0]  # a chat API's messages, as JSON
    prompt = as_messages(prompt) or prompt
    asked, question = _problem(prompt), _question(doc)
    # Worked examples come before the question, and its options after it.
    if question and question in asked:
        has_options = doc.keys() & {"options", "choices"}
        asked = asked[asked.rindex(question) :] if has_options else question
    target = fields.get("target")
    if cells.looks_like_list(target):  # written with str()
        target = cells.unpack(target)
    if "instruction_id_list" in doc:  # IFEval's target is a placeholder
        target = None
    row = Row(prompt, None, target, {**doc, **columns_of(fields, ("resps", "filtered_resps"))})
    for number, sample in enumerate(samples):
        yield _rollout(f"{row_id}-{number}" if samples[1:] else row_id, asked, sample, row, context)


def read_verifiers(fields: Fields, row_id: str, context: Context) -> Iterator[Entry]:
    """An episode's traces, or one trace. Only the agents that are trained give rollouts."""
    listed = cells.as_list(fields["traces"], "traces") if "traces" in fields else [fields.written]
    traces = [cells.as_object(trace, "traces") for trace in listed]
    trained = [t for t in traces if cells.as_object(t.get("agent"), "agent").get("trainable", True)]
    for trace in trained or traces or [{}]:
        nodes = _last_branch(trace)
        start = next((index for index, node in enumerate(nodes) if node.get("sampled")), None)
        if start is None:
            context.warnings["traces in which the model never replied, left out"] += 1
            continue
        messages = [cells.as_object(node.get("message"), "nodes.message") for node in nodes]
        task = cells.as_object(trace.get("task") or fields.get("task"), "task")
        data = cells.as_object(task.get("data"), "task.data")
        columns = {**columns_of(Fields(trace), ("nodes", "calls", "root_reply")), **data}
        row = Row(messages[:start], messages[start:], plain_reference(data), columns)
        text = reply_text(as_turns(row.completion, "nodes") or [])
        chain_id = cells.as_text(trace.get("id"), "id") or row_id
        yield _rollout(chain_id, _problem(row.prompt), text, row, context)


def _last_branch(trace: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """A trace is a tree of messages, in which each node gives the index of an earlier one."""
    nodes = cells.as_list(trace.get("nodes"), "nodes")
    branch = []
    index = len(nodes) - 1 if nodes else None
    while index is not None:
        branch.append(cells.as_object(nodes[index], "nodes"))
        parent = cells.as_integer(branch[-1].get("parent"), "nodes.parent")
        if parent is not None and not 0 <= parent < index:
            raise bad_field("nodes.parent", f"is {parent}, which is no earlier node")
        index = parent
    return branch[::-1]


def _question(fields: Mapping[str, Any]) -> str:
    texts = (fields.get(name) for name in ALIASES["problem"])
    return next((text.strip() for text in texts if isinstance(text, str) and text.strip()), "")


def _problem(prompt: Any) -> str:
    if turns := as_turns(prompt, "prompt"):
        return problem_of(turns)
    return without_template(cells.as_text(prompt or "", "prompt")).strip()


def _rollout(chain_id: str, problem: str, text: str | None, row: Row, context: Context) -> Entry:
    """With no `text`, the chain is the bare problem."""
    if not problem.strip():
        raise RowError("the row has no prompt")
    steps, separator = context.split(text or "", "response")
    reference = as_reference(row.reference, "reference")
    chain = Chain(chain_id, problem, steps, text or "", reference, separator=separator, row=row)
    return Entry(chain, settled=text is None)
