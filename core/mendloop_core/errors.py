"""The errors that reach users. Each says what is wrong, where, and what to do next."""


class MendloopError(Exception):
    """mendloop could not do its work."""

    exit_code = 3


class BadInput(MendloopError):
    """What was asked for cannot be done as given. Nothing was queued or changed."""

    exit_code = 2


class UnknownJob(BadInput):
    """No job, or more than one, has this ID."""


class Superseded(MendloopError):
    """A job's `--out` was left as it is, since it holds the payloads of a newer job."""


class StoreUnavailable(MendloopError):
    """The store cannot be reached, read or written."""


class StoreFull(StoreUnavailable):
    """The store answers, and has no room for this write."""


class BlobsUnavailable(MendloopError):
    """The folder or bucket of `MENDLOOP_BLOB_URL` cannot be used now. The store itself can."""


class BlobsMisconfigured(MendloopError):
    """This process lacks the `MENDLOOP_BLOB_URL` or the keys that it needs. Waiting is no use."""


class UnreadableData(MendloopError):
    """Something in the store cannot be read. It is left as it is, and the rest stays in use."""


class DamagedJob(UnreadableData):
    """A stored job is not what any release writes."""


class NewerFormat(UnreadableData):
    """A later release wrote this data, so this one leaves it alone."""


class ProcessKilled(MendloopError):
    """A process of mendloop's own was killed, so its result is unknown. A step is taken again."""


class PluginFailed(MendloopError):
    """A plugin is not installed, could not be imported, or is of the wrong type."""
