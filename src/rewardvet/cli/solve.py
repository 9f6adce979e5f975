"""`rewardvet solve`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rewardvet.cli.common import (
    DATA,
    MODEL,
    DataArgument,
    ModelArgument,
    OutFolder,
    Overwrite,
    parse_pairs,
    with_options,
)
from rewardvet.cli.sample import MaxTokens, PromptOption, Temperature, TopP, sampling_option

if TYPE_CHECKING:
    from rewardvet.api.result import Result

_REPLAY, _BEAM = "Replaying DATA's samples", "With --beam"


def _option(metavar: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel)


@with_options(*(name for name in MODEL if name != "threshold"), *DATA)
def command(
    model: ModelArgument,
    data: DataArgument,
    policy: Annotated[
        str | None,
        typer.Option(
            "--policy",
            metavar="POLICY",
            help="Draw samples from NAME or NAME@URL. Without it, DATA's own are replayed.",
        ),
    ] = None,
    adaptive: Annotated[
        bool, typer.Option("--adaptive", help="Spend samples only where they help.")
    ] = False,
    beam: Annotated[
        bool, typer.Option("--beam", help="Beam search over steps, in place of best-of-N.")
    ] = False,
    samples: Annotated[
        int | None,
        typer.Option(
            "--samples", "-n", metavar="N", help="Best of N. By default 32, or all that DATA has."
        ),
    ] = None,
    rule: Annotated[
        Literal["agreement", "ias", "ias-m", "ias-k"] | None,
        _option("NAME", "The adaptive rule: agreement or ias; for a beam, ias-m or ias-k."),
    ] = None,
    confidence: Annotated[
        float | None,
        _option("C", "IAS's C, by default 0.99. It also replaces the agreement rule's threshold."),
    ] = None,
    compare: Annotated[
        bool,
        typer.Option("--compare", help="With --policy, also pay for the fixed budget, to compare."),
    ] = False,
    max_loss: Annotated[
        float | None, _option("X", "The accuracy to give up at most. By default 0.005.", _REPLAY)
    ] = None,
    orders: Annotated[int | None, _option("N", "Random orders. By default 100.", _REPLAY)] = None,
    folds: Annotated[int | None, _option("N", "Folds of problems. By default 5.", _REPLAY)] = None,
    width: Annotated[int | None, _option("K", "Prefixes kept. By default 8.", _BEAM)] = None,
    branches: Annotated[
        int | None, _option("M", "Continuations each. By default 8.", _BEAM)
    ] = None,
    stride: Annotated[
        int | None, _option("N", "Steps between prunings. By default 5.", _BEAM)
    ] = None,
    max_steps: Annotated[
        int | None, _option("N", "Steps a solution. By default 100.", _BEAM)
    ] = None,
    prompt: PromptOption = None,
    temperature: Temperature = None,
    top_p: TopP = None,
    max_tokens: MaxTokens = None,
    policy_set: Annotated[
        list[str] | None,
        sampling_option("--policy-set", "KEY=VALUE", "As --set, for the policy. Repeatable."),
    ] = None,
    out: OutFolder = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> "Result":
    """Pick answers by best-of-N or beam search, with a fixed or an adaptive budget.

    Example: rewardvet solve calibrated problems.jsonl --policy Qwen/Qwen2.5-7B-Instruct --adaptive
    """
    from rewardvet.api.solve import solve

    return solve(
        model,
        data,
        policy=policy,
        adaptive=adaptive,
        beam=beam,
        samples=samples,
        rule=rule,
        confidence=confidence,
        compare=compare,
        max_loss=max_loss,
        orders=orders,
        folds=folds,
        width=width,
        branches=branches,
        stride=stride,
        max_steps=max_steps,
        prompt=prompt,
        temperature=temperature,
        top_p=top_p,
        max_tokens=max_tokens,
        policy_settings=parse_pairs("--policy-set", policy_set or ()),
        out=out,
        overwrite=overwrite,
        **options,
    )
