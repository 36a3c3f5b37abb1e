"""What a job may still spend on the model, in tokens and in dollars."""

from mendloop_core.prices import Prices
from mendloop_core.records import Reason
from mendloop_worker.protocols import GiveUp, Step


def longest_reply(step: Step) -> int:
    """How many tokens the next reply may have. Raises `GiveUp` if no call may start."""
    options, usage = step.state.options, step.state.record.usage
    room = options.max_tokens - usage.counted_tokens
    if room <= 0:
        cause = f"The job used up its {options.max_tokens:,} tokens (--max-tokens)."
        raise GiveUp(Reason.BUDGET, cause)
    if options.max_cost is None:
        return room
    prices = Prices(step.settings.provider, step.settings.model)
    if why := prices.why_no_cap():
        raise GiveUp(Reason.ENVIRONMENT, why)
    if usage.model_calls and usage.cost_usd is None:
        cause = "--max-cost cannot be kept to, since another worker made calls of unknown price."
        raise GiveUp(Reason.ENVIRONMENT, cause)
    affordable = prices.output_tokens_for(options.max_cost - (usage.cost_usd or 0))
    if affordable <= 0:
        raise GiveUp(Reason.BUDGET, f"The job used up its ${options.max_cost:g} (--max-cost).")
    return min(room, affordable)
