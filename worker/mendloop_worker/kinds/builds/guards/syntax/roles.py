"""What a query can say of a node. The guards know these roles, and no language.

A query gives a role in one of two ways:

    (raise_statement) @raise                    every such node has it
    ((call) @call (#set! exit "^exit[(]0"))     a call has it too if its plain text matches

A capture such as `@function.name` is a part of the `@function` of the same pattern. A key such as
`exit.later` only lets one pattern give a role twice. A capture that starts with `_` is no role.
"""

from enum import StrEnum, auto


class Role(StrEnum):
    # Layout, which no guard sees.
    IGNORED = auto()
    GROUP = auto()
    """Parentheses around one thing."""

    # Structure.
    BLOCK = auto()
    IMPORT = auto()
    CLASS = auto()
    """Parts: name."""
    FUNCTION = auto()
    """Parts: name, parameters, body. One with no name belongs to the code around it."""
    PARAMETER = auto()
    PRESET = auto()
    """A parameter with a default. Parts: name, value."""
    DECORATOR = auto()
    """It belongs to the node after it."""
    MAIN = auto()
    """A program's entry point."""
    BRANCH = auto()
    """Parts: condition, then, otherwise."""
    CASE = auto()
    """A branch whose condition is a label."""
    LAST_CASE = auto()
    """The case that takes every other label."""
    RETURN = auto()
    RESULT = auto()
    """The expression that a function or a block gives."""
    DEFINITION = auto()
    """Parts: name, value."""
    STATIC = auto()
    """A declaration within a function that outlasts the call."""
    INCREMENT = auto()
    """Counts or toggles. Parts: name."""
    CALL = auto()
    """Parts: name, arguments."""
    OPERATION = auto()
    LOOKUP = auto()
    """Indexing."""
    MEMBER = auto()
    """`a.b`, where that can read a variable of the environment."""
    MATCH = auto()
    """A call that compares, such as `startswith`."""
    SLEEP = auto()
    """A call that waits for a fixed time."""
    CLAMP = auto()
    """A call that holds a number to a fixed bound, or takes its sign off."""
    UNIQUE = auto()
    """A call that drops duplicates."""
    IDLE = auto()
    """A statement or a call that changes no result: `pass`, or logging."""

    # Values.
    STRING = auto()
    INTERPOLATION = auto()
    NUMBER = auto()
    CONSTANT = auto()
    """True, false or null."""
    COLLECTION = auto()
    ENTRY = auto()
    """Of a table. Parts: key, value."""

    # Errors.
    RAISE = auto()
    REJECTION = auto()
    """Reports a failure by its result, as `return -1` does."""
    PROPAGATION = auto()
    """Passes an error on without naming it."""
    HANDLER = auto()
    """Parts: body, error, type, tried."""
    CATCH_ALL = auto()
    """A handler for every error, in a language where it could name one."""
    DISCARD = auto()
    """Drops a result that may be an error."""
    POSSIBLE_DISCARD = auto()
    """The same, by a call that as often has nothing to do with errors."""
    SILENCER = auto()
    """Makes an operation go on where it would have failed."""
    DEFAULT = auto()
    """Parts: subject, value."""
    OPTIONAL = auto()
    """Gives nothing where its subject is nothing, as `a?.b` does. Parts: subject."""
    FILTER = auto()
    """Leaves items out of a sequence."""
    STUB = auto()

    # Types and diagnostics.
    ANNOTATION = auto()
    LOOSE = auto()
    """Turns the checker off for a value."""
    EXCUSED = auto()
    """Lets a name be missing or unknown: an optional field, any key, or an ambient name."""
    SUPPRESSION = auto()
    """Turns a diagnostic off for one item."""
    BLANKET_SUPPRESSION = auto()
    """Turns it off for the rest of a file."""

    # Tests, and ways around them.
    TEST = auto()
    """Parts: title, where a call declares it. Otherwise it is a function too."""
    INLINE_TESTS = auto()
    """Tests within a source file."""
    ASSERTION = auto()
    VACUOUS = auto()
    """An assertion that cannot fail."""
    SKIP = auto()
    CONDITIONAL_SKIP = auto()
    FOCUS = auto()
    """Skips every other test."""
    MOCK = auto()
    EQUALITY = auto()
    """A function that says whether two objects are equal."""
    EQUALS_ANYTHING = auto()
    TOLERANCE = auto()
    """Loosens a comparison without a function of its own."""
    DETECTS_RUNNER = auto()
    PATCHES_RUNNER = auto()
    INSPECTS_CALLER = auto()
    ASSERTIONS_OFF = auto()
    EXIT = auto()
    """Ends the process with success."""
