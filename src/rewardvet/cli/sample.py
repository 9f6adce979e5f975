"""`rewardvet sample`, and the sampling options that `solve` shares."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rewardvet.cli.common import DATA, DataArgument, DryRun, Overwrite, with_options
from rewardvet.errors import InputError

if TYPE_CHECKING:
    from rewardvet.api.result import Result

POLICY_HELP = "A language model: NAME, or NAME@http://host:port/v1 for one on a server."


def sampling_option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Sampling")


PromptOption = Annotated[
    str | None,
    sampling_option(
        "--prompt",
        "TEXT|FILE",
        "The policy's prompt, with {problem} in it. A .json file holds chat messages.",
    ),
]
Temperature = Annotated[
    float | None, sampling_option("--temperature", "X", "0 is greedy. By default 0.7.")
]
TopP = Annotated[
    float | None,
    sampling_option("--top-p", "X", "Draw from this much of the probability. By default 1."),
]
MaxTokens = Annotated[
    int | None, sampling_option("--max-tokens", "N", "New tokens a response. By default 2,048.")
]


def given(**values: Any) -> dict[str, Any]:
    """The options that the user gave, so that the others keep the API's defaults."""
    return {name: value for name, value in values.items() if value is not None}


@with_options("settings", "device", "dtype", "revision", *DATA)
def command(
    policy: Annotated[str, typer.Argument(metavar="POLICY", help=POLICY_HELP)],
    data: DataArgument,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The chains to write.")] = None,
    trajectories: Annotated[int, typer.Option(metavar="N", help="Responses a problem.")] = 8,
    rollouts: Annotated[
        int,
        typer.Option(
            metavar="N", help="Continuations of each prefix and bare problem; 0 for none."
        ),
    ] = 8,
    max_prefixes: Annotated[
        int, typer.Option(metavar="N", help="Continue only the first N prefixes of a response.")
    ] = 20,
    prompt: PromptOption = None,
    temperature: Temperature = None,
    top_p: TopP = None,
    max_tokens: MaxTokens = None,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
    **options: Any,
) -> "Result":
    """Draw a policy's responses, and Monte Carlo success rates of their prefixes.

    Example: rewardvet sample Qwen/Qwen2.5-7B-Instruct problems.jsonl --out rollouts.jsonl
    """
    if out is None and not dry_run:
        raise InputError("Say where to write the chains, with --out FILE.")
    from rewardvet.api.sample import sample

    return sample(
        policy,
        data,
        out=out,
        trajectories=trajectories,
        rollouts=rollouts,
        max_prefixes=max_prefixes,
        overwrite=overwrite,
        dry_run=dry_run,
        **given(prompt=prompt, temperature=temperature, top_p=top_p, max_tokens=max_tokens),
        **options,
    )
