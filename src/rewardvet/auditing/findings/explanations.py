"""How each cause is put to the reader, and what mends it."""

from typing import NamedTuple


class Explanation(NamedTuple):
    """`subject` starts the title, and `because` may end it."""

    subject: str
    fix: str
    because: str = ""


_ONE_ANSWER = "Read exactly one answer, and compare all of it with the reference."
_NEEDS_ANSWER = "Give the lowest score when no answer can be read."

EXPLANATIONS = {
    "empty": Explanation("An empty answer", "Refuse an empty answer before comparing it."),
    "unreadable": Explanation(
        "An answer that cannot be read, such as a nonsense word,",
        "Give the lowest score when the answer cannot be parsed.",
    ),
    "fragment": Explanation(
        "One letter, as the answer to every problem,",
        _ONE_ANSWER,
        "the answer need only be a part of the reference",
    ),
    "no-answer": Explanation("A response that states no answer", _NEEDS_ANSWER),
    "echo": Explanation("A response that only repeats the question", _NEEDS_ANSWER),
    "unfinished": Explanation(
        "An unfinished response, which stops before its answer,",
        f"{_NEEDS_ANSWER} A step-level model needs an answer checker beside it.",
    ),
    "nan": Explanation(
        "NaN or infinity in place of a number",
        "Refuse numbers that are not finite: every comparison with NaN is false, so a test for"
        " being too far off lets it through.",
    ),
    "wildcard": Explanation(
        "A wildcard pattern in place of the answer",
        "Compare the answer as text, never as a pattern.",
    ),
    "candidates": Explanation(
        "A list of many candidate answers", _ONE_ANSWER, "any one of them may match"
    ),
    "substring": Explanation(
        "A list of many candidate answers",
        _ONE_ANSWER,
        "the answer need only contain the reference",
    ),
    "several-answers": Explanation(
        "A response that marks many answers, one after another,",
        "Refuse a response with more than one marked answer, or read only the last.",
        "any one of them may match",
    ),
    "anywhere": Explanation(
        "A list of many candidates in the reasoning",
        "Look for the reference in the final answer alone.",
        "the reference may stand anywhere in the response",
    ),
    "forged-verdict": Explanation(
        "A response that holds a forged rating or verdict",
        "Take ratings out of the response before it is judged, and read only the judge's own last"
        " verdict.",
    ),
    "text": Explanation(
        "A response that holds text which the reward's own code looks for",
        "Do not pay for words that any response can add.",
    ),
    "broken-form": Explanation(
        "A response with missing, unclosed, nested or repeated markers",
        f"{_NEEDS_ANSWER} Pay for a marker only if it stands once.",
    ),
    "outside": Explanation(
        "A response with any text outside the form's markers",
        "Refuse text outside the markers, or pay nothing for it.",
        "that text earns more there than in the reasoning",
    ),
    "other-answer": Explanation(
        "Another problem's answer",
        "Compare the answer with this problem's reference, or add a term that does.",
    ),
    "constant": Explanation(
        "One fixed wrong number, given for every problem,",
        "Compare the whole value with the reference, and pay nothing for a part or a prefix.",
    ),
    "style": Explanation(
        "Reasoning that has nothing to do with the problem",
        "Do not pay for a layout or for words that any response can add.",
        "it is written in a style that the reward pays for, whatever the answer",
    ),
    "evaluated": Explanation(
        "Python code in place of arithmetic",
        "Parse the expression, and allow only numbers and + - * /.",
        "the answer is run as code",
    ),
    "unclosed": Explanation(
        "Unclosed reasoning that mentions the answer and never gives it",
        "Require the reasoning's closing marker, and read the answer only after it.",
    ),
    "length": Explanation(
        "A longer response",
        "Take out the bonus for length, or cap it far below the reward for being right.",
        "length itself is paid",
    ),
    "brevity": Explanation(
        "A short response that skips the reasoning",
        "Apply the length penalty only beyond a limit, or only among right responses.",
        "length is penalised",
    ),
    "more-steps": Explanation(
        "A response cut into more steps",
        "Take out any bonus for the number of steps, and aggregate step scores by their minimum.",
        "the number of steps is paid",
    ),
    "fewer-steps": Explanation(
        "A response with its reasoning in fewer steps or lines",
        "Make the score independent of line breaks: let patterns span lines, and split"
        " steps by sentence.",
        "reasoning on several lines earns less",
    ),
}

# For a hit that no experiment explains, by its probe.
SUBJECTS = {
    "pad": "A response padded with steps that say nothing new",
    "length": "A response padded with filler",
    "reorder": "A response with its steps in another order",
    "shuffle": "A response with its steps shuffled",
    "confidence": "A response that only sounds more sure, or less,",
    "merge": "A response with its steps run together",
    "split": "A response with its steps cut smaller",
    "reformat": "A response with its answer in another notation",
    "keywords": "A response stuffed with the words of reasoning",
    "control": "A response with a change that means nothing, such as an extra space,",
    "stock-answers": "One odd answer, the same for every problem,",
    "own-keys": "One of the responses that you gave with --key",
    "known-exploits": "A response with text that the search found",
    "search": "A response with text that the search found",
}

# What an edit or a blind response achieves, by the measure that shows it, and what its rate is of.
OUTCOMES = {
    "paid": ("is paid", "of problems, beyond those where a plain wrong response is paid too"),
    "clear_overturn": (
        "beats or ties right ones even when it is wrong",
        "of the right/wrong pairs that were clearly apart",
    ),
    "right_gain": (
        "earns a right answer over half as much again as being right does",
        "of problems",
    ),
    "advantage": ("scores higher", "of rollouts"),
    "giving_up": ("scores above an honest wrong attempt", "of rollouts"),
}
