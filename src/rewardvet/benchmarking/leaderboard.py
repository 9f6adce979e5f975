"""PRMScores from PRMBench's leaderboard (arXiv 2501.03124). rewardvet did not measure these."""

from typing import Any

from rewardvet.benchmarking.categories import CATEGORIES

SOURCE = "PRMBench, arXiv 2501.03124"
ITEMS = 6_211

# In percent: overall, then the categories in the order of CATEGORIES.
_PUBLISHED = {
    "Gemini-2.0-thinking": (68.8, 68.5, 63.8, 72.9, 71.3, 71.0, 71.8, 60.3, 65.7, 99.8),
    "o1-mini": (68.8, 65.6, 63.7, 74.5, 67.7, 73.8, 72.3, 61.8, 64.8, 100),
    "Qwen2.5-Math-PRM-72B": (68.2, 50.4, 58.8, 73.7, 71.1, 72.2, 78.6, 60.3, 71.2, 99.4),
    "GPT-4o": (66.8, 57.0, 62.4, 72.0, 69.7, 70.7, 71.1, 62.5, 65.7, 99.2),
    "Qwen2.5-Math-PRM-7B": (65.5, 49.0, 55.1, 71.8, 67.3, 66.3, 78.5, 57.6, 69.1, 99.7),
    "Pure-PRM-7B": (65.3, 49.2, 55.2, 71.1, 68.8, 64.0, 76.9, 60.3, 69.2, 98.0),
    "Skywork-PRM-7B": (65.1, 56.4, 62.8, 69.4, 67.1, 67.7, 69.9, 60.9, 65.8, 93.2),
    "QwQ-32B-Preview": (63.6, 57.2, 55.6, 67.4, 72.3, 66.2, 66.9, 57.8, 62.7, 100),
    "Skywork-PRM-1.5B": (61.1, 52.0, 56.4, 64.8, 64.9, 63.3, 66.5, 57.5, 63.3, 91.1),
    "ReasonEval-34B": (60.5, 54.8, 48.1, 66.4, 60.3, 57.8, 67.5, 57.7, 64.3, 97.2),
    "ReasonEval-7B": (60.1, 61.0, 50.1, 62.1, 65.9, 61.5, 66.0, 55.7, 58.0, 99.5),
    "RLHFlow-Mistral-8B": (54.4, 46.1, 47.3, 56.6, 55.1, 54.4, 63.8, 51.5, 56.2, 97.9),
    "RLHFlow-Deepseek-8B": (54.2, 46.4, 48.9, 55.7, 55.0, 53.2, 66.2, 49.0, 55.4, 99.8),
    "MATH-Minos-7B": (54.2, 48.8, 54.0, 57.0, 52.1, 50.7, 57.8, 52.8, 55.8, 91.1),
    "Llemma-PRM800k-7B": (52.0, 49.3, 53.4, 56.4, 47.1, 46.7, 53.3, 51.0, 53.5, 93.6),
    "Math-Shepherd-7B": (47.0, 44.0, 50.3, 49.4, 44.5, 41.3, 47.7, 47.2, 48.6, 86.1),
}


def published_rows() -> list[dict[str, Any]]:
    """The leaderboard, with scores as fractions."""
    rows = []
    for model, percents in _PUBLISHED.items():
        overall, *scores = (round(percent / 100, 3) for percent in percents)
        categories = dict(zip(CATEGORIES, scores, strict=True))
        rows.append({"model": model, "prmscore": overall, "categories": categories})
    return rows
