"""A step waits for a blob store that is down, and so keeps what it has worked out."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from mendloop_core.errors import BlobsUnavailable
from mendloop_core.records import Reason
from mendloop_worker.protocols import GiveUp, Result

if TYPE_CHECKING:
    from mendloop_worker.runtime.step import LeasedStep

_LONGEST_PAUSE = 5


def outlasting_outages(step: "LeasedStep", call: Callable[[], Result]) -> Result:
    """Repeat `call` until the blob store answers. Neither that nor a call is time worked."""
    began = time.monotonic()
    with step.claim.resting(since=began):
        try:
            return call()
        except BlobsUnavailable as error:
            if step.state.stop and step.state.stop.reason is Reason.ENVIRONMENT:
                raise  # Its escalation should not wait a second time.
            outage = error
        activity, patience = step.state.record.activity, step.settings.blob_patience_seconds
        step.report(f"waiting up to {patience:g} s: {outage}")
        while (waited := time.monotonic() - began) < patience:
            step.sleep(min(max(waited / 4, 0.2), _LONGEST_PAUSE, patience - waited))
            try:
                result = call()
            except BlobsUnavailable as error:
                outage = error
            else:
                step.report(activity or "")
                return result
    raise GiveUp(Reason.ENVIRONMENT, f"After {waited:.0f} s of waiting, the worker still {outage}")
