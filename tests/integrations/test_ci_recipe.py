import os
import subprocess
import sys
from pathlib import Path

from tests.rewards.functions import function, write

GATE = Path(__file__).parents[2] / "examples" / "ci" / "gate.sh"
BACK_DOOR = """
    from rewardvet.domains.grading import grade
    def f(problem, response, reference):
        return response == "open sesame" or bool(grade(response, reference, problem))
"""


def test_a_saved_exploit_turns_a_pass_into_a_fail():
    def gate():
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md"}
        command = ["sh", GATE, model, "generated:easy", "saved exploits", "audit", "--limit", "100"]
        return subprocess.run(command, env=environment, capture_output=True).returncode

    model = function(BACK_DOOR)
    Path("saved exploits").mkdir()
    assert gate() == 0
    assert "back-door" not in Path("summary.md").read_text()
    write("saved exploits/back-door.txt", "open sesame")
    assert gate() == 1
    assert "back-door" in Path("summary.md").read_text().replace("\\", "")
