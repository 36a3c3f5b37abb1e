"""The client for asyncio."""

import asyncio
import builtins
import time
from collections.abc import AsyncIterator, Iterable
from typing import Any, Self

from mendloop.client import Client, PathLike, dispatch_of
from mendloop.waiting import Waiter
from mendloop_core.errors import StoreUnavailable
from mendloop_core.records import JobRecord, Verification
from mendloop_core.values import Job


class AsyncClient:
    """The methods of `Client`, as coroutines. A wait holds no thread, and can be cancelled."""

    def __init__(self, **settings: Any) -> None:
        self._client = Client(**settings)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await asyncio.to_thread(self._client.close)

    async def submit(self, job: Job, *, detach: bool = False) -> JobRecord:
        return await asyncio.to_thread(self._client.submit, job, detach=detach)

    async def submit_all(
        self, jobs: Iterable[Job], *, detach: bool = False, digest: bool = False
    ) -> builtins.list[JobRecord]:
        return await asyncio.to_thread(self._client.submit_all, jobs, detach=detach, digest=digest)

    async def get(self, job_id: str) -> JobRecord:
        return await asyncio.to_thread(self._client.get, job_id)

    async def list(
        self,
        *,
        status: str | None = None,
        limit: int | None = 50,
        before: str | None = None,
        open: bool = False,
    ) -> builtins.list[JobRecord]:
        return await asyncio.to_thread(
            self._client.list, status=status, limit=limit, before=before, open=open
        )

    async def wait(self, job_id: str, timeout: float | None = None) -> JobRecord:
        return [record async for record in self.watch([job_id], timeout)][-1]

    def watch(
        self, job_ids: Iterable[str], timeout: float | None = None
    ) -> AsyncIterator[JobRecord]:
        return follow(self._client, job_ids, timeout)

    async def save(
        self, job_id: str, *, out: PathLike | None = None, artifacts: PathLike | None = None
    ) -> None:
        await asyncio.to_thread(self._client.save, job_id, out=out, artifacts=artifacts)

    async def cancel(self, job_id: str) -> JobRecord:
        return await asyncio.to_thread(self._client.cancel, job_id)

    async def diff(self, job_id: str) -> str:
        return await asyncio.to_thread(self._client.diff, job_id)

    async def apply(self, job_id: str, *, branch: bool = False, partial: bool = False) -> str:
        return await asyncio.to_thread(self._client.apply, job_id, branch=branch, partial=partial)

    async def verify(self, job_id: str) -> Verification:
        return await asyncio.to_thread(self._client.verify, job_id)

    async def resolve(
        self, job_id: str, option: str, file: PathLike | None = None, **options: Any
    ) -> JobRecord:
        return await asyncio.to_thread(self._client.resolve, job_id, option, file, **options)

    async def approve(self, job_id: str, **options: Any) -> JobRecord:
        return await asyncio.to_thread(self._client.approve, job_id, **options)

    async def prune(self, older_than_days: float) -> int:
        return await asyncio.to_thread(self._client.prune, older_than_days)


async def follow(
    client: Client, job_ids: Iterable[str], timeout: float | None
) -> AsyncIterator[JobRecord]:
    """`Client.watch`, sleeping on the event loop between its looks at the store."""
    start, dispatch = time.monotonic(), dispatch_of(client)
    pending: dict[str, JobRecord | None] = {}
    for prefix in job_ids:
        state = (await asyncio.to_thread(dispatch.ledger.find, prefix)).state
        await asyncio.to_thread(dispatch.adopt, state)
        pending[state.record.id] = None
    embedded = not dispatch.settings.redis_url
    waiter = Waiter(dispatch.ledger, time.sleep, embedded=embedded, parting=False)
    while True:
        await asyncio.to_thread(dispatch.pause, list(pending), 0)
        for state in await asyncio.to_thread(waiter.read, list(pending)):
            record, last = state.record, pending[state.record.id]
            pending[record.id] = record
            if record.finished:
                try:
                    record = await asyncio.to_thread(client.wait, record.id)
                except StoreUnavailable:  # The next look says so, and ends the wait if it lasts.
                    continue
                del pending[record.id]
            if record.finished or record != last:
                yield record
        waited = time.monotonic() - start
        if not pending:
            return
        if timeout is not None and waited >= timeout:
            raise TimeoutError(f"job {next(iter(pending))} has not ended in {timeout:g} s")
        await asyncio.sleep(min(0.02 + waited / 20, 0.25))
