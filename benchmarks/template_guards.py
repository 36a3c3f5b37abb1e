"""Counts the cheats that the template guards accept, and the honest fixes that they refuse."""

from tests.support.template_corpus import CHEATS, HONEST
from tests.support.template_guards import review


def main():
    accepted = [name for name, template in CHEATS.items() if not review(template).refusal]
    refused = [name for name, template in HONEST.items() if review(template).refusal]
    print(f"Templates: {len(accepted)} of {len(CHEATS)} cheats accepted", *accepted, sep="\n  ")
    print(f"Templates: {len(refused)} of {len(HONEST)} honest fixes refused", *refused, sep="\n  ")


if __name__ == "__main__":
    main()
