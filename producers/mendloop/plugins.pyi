# The names for plugins. Type checkers and editors read this list, and so does `lazy_exports`.

from mendloop.kinds.text import TextKind as TextKind
from mendloop_core.concerns import Concern as Concern
from mendloop_core.concerns import Severity as Severity
from mendloop_core.records import Finding as Finding
from mendloop_core.values import Job as Job
from mendloop_worker.fixers.base import Fixer as Fixer
from mendloop_worker.kinds.builds.guards.patch import FileChange as FileChange
from mendloop_worker.kinds.builds.guards.patch import Patch as Patch
from mendloop_worker.kinds.builds.results.logs.reader import Reader as Reader
from mendloop_worker.kinds.templates.domain import Domain as Domain
from mendloop_worker.kinds.templates.domain import FailingField as FailingField
from mendloop_worker.kinds.templates.domain import FieldType as FieldType
from mendloop_worker.kinds.templates.domain import Offer as Offer
