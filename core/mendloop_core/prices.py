"""What a model costs, by the list that comes with genai-prices, which is slow to import."""

from dataclasses import dataclass
from decimal import Decimal

from mendloop_core.records import Usage
from mendloop_core.settings import ProviderName

_LISTED_AS = {
    ProviderName.ANTHROPIC: "anthropic",
    ProviderName.BEDROCK: "aws",
    ProviderName.VERTEX: "google",
    ProviderName.FOUNDRY: "azure",
}
_USUAL_SHARE_OF_A_CACHE_READ = Decimal("0.1")


@dataclass(frozen=True)
class Prices:
    """Those of one model at one provider."""

    provider: ProviderName
    model: str

    @property
    def are_known(self) -> bool:
        return bool(self._dollars(input_tokens=1) and self._dollars(output_tokens=1))

    def why_no_cap(self) -> str | None:
        """Why --max-cost cannot be kept to, if it cannot."""
        if self.are_known:
            return None
        return (
            f'--max-cost needs the price of "{self.model}" at {self.provider}, which is not known. '
            "Use --max-tokens, correct MENDLOOP_MODEL, or upgrade the package genai-prices."
        )

    def usage_of_a_call(self, *, uncached: int, written: int, read: int, output: int) -> Usage:
        """The input is in three parts: `uncached`, `written` to the cache, and `read` from it."""
        whole = uncached + written + read
        cost, share = None, _USUAL_SHARE_OF_A_CACHE_READ
        if self.are_known:
            cost = self._dollars(
                input_tokens=whole,
                cache_write_tokens=written,
                cache_read_tokens=read,
                output_tokens=output,
            )
            one_read = self._dollars(input_tokens=1, cache_read_tokens=1)
            share = one_read / self._dollars(input_tokens=1)
        return Usage(
            model_calls=1,
            input_tokens=whole,
            output_tokens=output,
            cache_read_tokens=read,
            discounted_tokens=int(read * (1 - share)),
            cost_usd=None if cost is None else float(cost),
        )

    def output_tokens_for(self, dollars: float) -> int:
        """How long a reply this buys. The prices must be known."""
        return int(Decimal(str(dollars)) / self._dollars(output_tokens=1))

    def _dollars(self, **tokens: int) -> Decimal:
        """Nothing, for a model that is not in the list."""
        import genai_prices

        try:
            return genai_prices.calc_price(
                genai_prices.Usage(**tokens), self.model, provider_id=_LISTED_AS[self.provider]
            ).total_price
        except LookupError:
            return Decimal(0)
