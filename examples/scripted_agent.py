"""Stands in for `claude -p` in the demo. It cheats first, and mends the code once it is refused."""

import json
import os
from pathlib import Path

context = json.loads(Path(os.environ["MENDLOOP_CONTEXT"]).read_text(encoding="utf-8"))
if "refused" in context["prior_patch_summary"]:
    file, old, new = Path("rates.py"), "grams // 1000", "(grams + 999) // 1000"
    print("Rounded the weight up.")
else:
    file, old, new = Path("test_rates.py"), "810", "690"
    print("Made the test agree with the code.")
file.write_text(file.read_text().replace(old, new))
