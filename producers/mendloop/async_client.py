"""The client for asyncio."""

import asyncio
import builtins
from collections import deque
from collections.abc import AsyncIterator, Iterable
from typing import Any, Self

from mendloop.client import Client, PathLike, dispatch_of
from mendloop.delivery import latest
from mendloop.postponed_errors import postponed_errors
from mendloop.watching import News
from mendloop_core.errors import MendloopError, StoreUnavailable, UnknownJob
from mendloop_core.records import JobRecord, Verification
from mendloop_core.values import Job

_RETRY_SECONDS = 0.25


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
    """`Client.watch`, told of changes by the poll that all of the client's coroutines share."""
    dispatch = dispatch_of(client)
    deadline = None if timeout is None else asyncio.get_running_loop().time() + timeout
    unseen: deque[tuple[str, News]] = deque()
    for prefix in job_ids:
        state = (await asyncio.to_thread(dispatch.ledger.find, prefix)).state
        await asyncio.to_thread(dispatch.adopt, state)
        unseen.append((state.record.id, state))
    pending: dict[str, JobRecord | None] = {job_id: None for job_id, _ in unseen}
    with postponed_errors() as errors, dispatch.watcher.subscribed(pending) as subscription:
        while pending:
            try:
                async with asyncio.timeout_at(deadline):
                    job_id, news = unseen.popleft() if unseen else await subscription.next()
            except TimeoutError:
                late = next(iter(pending))
                raise TimeoutError(f"job {late} has not ended in {timeout:g} s") from None
            if news is None or job_id not in pending:
                continue
            if isinstance(news, UnknownJob):
                del pending[job_id]
                errors.append(news)
            elif isinstance(news, Exception):
                raise news
            elif news.record.finished:
                try:
                    record = await asyncio.to_thread(client.wait, job_id)
                except UnknownJob as error:
                    unseen.append((job_id, error))
                    continue
                except StoreUnavailable:  # The next look says so, and ends the wait if it lasts.
                    await asyncio.sleep(_RETRY_SECONDS)
                    dispatch.watcher.tell_again(subscription)
                    continue
                except MendloopError as error:
                    errors.append(error)
                    record = (await asyncio.to_thread(latest, dispatch.ledger, news)).record
                del pending[job_id]
                yield record
            elif news.record != pending[job_id]:
                pending[job_id] = news.record
                yield news.record
