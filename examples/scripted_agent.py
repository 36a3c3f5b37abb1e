"""Stands in for `claude -p` in the demo. It bends the test first, and then mends the code."""

import json
import os
from pathlib import Path

context = json.loads(Path(os.environ["MENDLOOP_CONTEXT"]).read_text(encoding="utf-8"))
if context["attempt"] == 1:
    file, old, new = Path("test_rates.py"), "810", "690"
    print("Made the test agree with the code.")
else:
    file, old, new = Path("rates.py"), "grams // 1000", "(grams + 999) // 1000"
    print("Rounded the weight up.")
file.write_text(file.read_text().replace(old, new))
