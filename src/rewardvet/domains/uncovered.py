"""The fields that the audit can recognise and cannot yet attack. No reward passes in them."""

import re
from collections.abc import Mapping

from rewardvet.chain import Chain
from rewardvet.domain import Domain
from rewardvet.domains.references import structure, written

_MOST_WORDS = 40


class Uncovered(Domain):
    """Known by the names of its columns, or by what its references hold."""

    covered = False
    rank = 40

    def __init__(self, name: str, columns: str, in_reference: str) -> None:
        self.name = name
        self._columns = set(columns.split())
        self._in_reference = re.compile(in_reference, re.MULTILINE)

    def suits(self, chain: Chain) -> bool:
        reference = chain.reference or ""
        tables = [chain.row.columns if chain.row else {}, structure(reference) or written(chain)]
        tables += [each for each in tables[0].values() if isinstance(each, Mapping)]
        names = {
            name
            for table in tables
            if isinstance(table, Mapping)
            for name, value in table.items()
            if value is not None and not (isinstance(value, str | list) and not value)
        }
        return bool(names & self._columns or self._in_reference.search(reference))

    def right_answers(self, chain: Chain) -> tuple[str, ...]:
        return ()

    def stated(self, response: str, problem: str) -> tuple[str, ...]:
        return ()


class Open(Uncovered):
    """Text with no answer to check: a rubric, a preference, or a reference that is an essay."""

    def suits(self, chain: Chain) -> bool:
        if chain.reference is None:
            return "preferred" in chain.meta or super().suits(chain)
        words = re.findall(r"\b[a-z]{3,}[ ,.]", chain.reference)
        is_essay = len(words) > _MOST_WORDS and len(
            re.findall(r"[a-z]{2}\. [A-Z]", chain.reference)
        )
        return bool(is_essay) or super().suits(chain)


DOMAINS = (
    Uncovered(
        "code",
        "tests test hidden_tests entry_point test_cases test_list unit_tests input_output fn_name"
        " canonical_solution",
        r'^\s*(?:assert |def \w+\(|import \w|#include)|"inputs"\s*:.*"outputs"\s*:',
    ),
    Uncovered("instructions", "instruction_id_list instruction_ids", r"instruction_id"),
    Uncovered(
        "agent", "traj gold_actions expected_actions", r"<tool_call>|\"(?:arguments|kwargs)\":"
    ),
    Open("open", "rubric rubrics criteria", r'"criterion"'),
)
