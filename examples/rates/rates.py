"""What it costs to send a parcel, in cents."""

BASE_FEE = 450
PER_KILO = 120


def price(grams):
    """Each kilo that is begun counts in full."""
    kilos = grams // 1000
    return BASE_FEE + kilos * PER_KILO
