"""What rules end `fixed` reads back as its source, or is named in a warning.

Each column is written from known values, so the expectation shares no code with the engine.
"""

import re
from collections import Counter
from datetime import date
from decimal import Decimal
from random import Random

from tests.support.template_engine import mend
from tests.support.templates import obj, text

SEEDS = 150
KEYS = (
    *("amount", "postalCharge", "zip", "phone", "microphones", "country", "language", "state"),
    *("statement_descriptor", "deliveryDate", "name", "note", "orderId", "code", "service", "x"),
)
TEXTS = (text(), text(12), text(5), text(2), text(pattern=r"^\d+$"), text(pattern="^[A-Z0-9]+$"))


def numbers(random):
    group, mark = random.choice([("", "."), (",", "."), (".", ","), ("", ","), (" ", ",")])
    places = random.choice([0, 1, 2, 3])
    values = [
        Decimal(random.randint(-999, 10 ** random.randint(2, 7))).scaleb(-places) for _ in range(3)
    ]
    marks = str.maketrans({",": group, ".": mark})
    cells = [(f"{value:,f}".translate(marks), [float(value)]) for value in values]
    return cells, [{"type": "number"}, {"type": "number"}, {"type": "integer"}]


def dates(random):
    layout = random.choice(
        ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%d", "%Y-%m-%d 10:30"]
    )
    days = [date(2026, random.randint(1, 12), random.randint(1, 20)) for _ in range(3)]
    forms = [] if ":" in layout else ["%Y-%m-%d", "%Y%m%d"]
    cells = [(day.strftime(layout), [day.strftime(form) for form in forms]) for day in days]
    return cells, [text(format="date"), text(format="date"), text(8, 8), text(format="date-time")]


def phones(random):
    layout = random.choice(["+1 (415) 555-{}", "+49 30 12{}", "(617) 555-{}"])
    written = [layout.format(random.randint(1000, 9999)) for _ in range(3)]
    cells = [(each, [re.sub(r"[^\d+]", "", each)]) for each in written]
    return cells, [text(14), text(pattern=r"^\+\d+$")]


def words(random):
    pool = [
        "swe",
        "deu",
        "aB3x9",
        "Ground",
        "two tablets daily unless told",
        "Ann Lee-Smith",
        "007",
    ]
    return [(each, []) for each in random.sample(pool, 2)], [text(20)]


def test_what_rules_fix_reads_back_or_is_named():
    statuses = Counter()
    for seed in range(SEEDS):
        random = Random(seed)
        cells, fitting = random.choice([numbers, numbers, dates, phones, words])(random)
        key, rules = random.choice(KEYS), random.choice(random.choice([fitting, fitting, TEXTS]))
        template, rows = f'{{"{key}": "{{{{ c }}}}"}}', [{"c": cell} for cell, _ in cells]
        outcome = mend(template, obj(key, **{key: rules}), rows)
        is_changed = outcome.payloads != [{key: cell} for cell, _ in cells]
        statuses[outcome.status] += is_changed
        if outcome.status != "fixed" or any(key in message for _, message in outcome.warnings):
            continue
        for (cell, forms), payload in zip(cells, outcome.payloads, strict=True):
            allowed = [cell, cell.replace(" ", "") if key in ("phone", "zip") else cell, *forms]
            if "pattern" in rules:  # It may leave no room for a plus or a small letter.
                allowed += [str(form).lstrip("+") for form in forms]
                allowed += [cell.upper()] if cell.isalpha() or key == "zip" else []
            assert payload[key] in allowed, (seed, key, rules, cells)
    assert statuses["fixed"] > SEEDS / 6
    assert not statuses["refused"]
