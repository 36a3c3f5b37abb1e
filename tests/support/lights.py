"""The quickest build that a model can mend: a file that should say green."""

from tests.support.builds import shell
from tests.support.servers import calls

TO_GREEN = calls("edit_file", path="light", old="red", new="green")
LOOK = calls("read_file", path="light")


def light_job(repo, **options):
    check = "grep -q green light || { echo 'error: light is not green'; exit 1; }"
    return shell(repo, check, **{"judge": "off", "sandbox": "off", **options})


def tool_results(request):
    return [turn["content"][0]["content"] for turn in request["messages"][2::2]]
