"""Takes out of a line what differs between two runs of the same fault."""

import re

_COMPARES = re.compile(r"(?i)assert|expect|actual|received|\bwant|\bgot\b|[!=]=|^[-+] ")
_SET = re.compile(r"\{([^{}:]+)\}")
_TEMPORARY = re.compile(r"(?:/private)?(?:/tmp|/var/tmp|/var/folders|<tmp>)(?:/[^\s/'\":,)]+)+")
_RANDOM_NAME = re.compile(r"^\.?(tmp|temp|cc)[\w.-]{5,}|\w*\d\w*\d\w*|[-_.][A-Za-z0-9]{6}$")

_ALWAYS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # Lines and columns.
        (r"(\.[A-Za-z]\w{0,5}|Makefile|makefile|>)(?::\d+){1,2}(?:-\d+)?", r"\1"),
        (r"(\.[A-Za-z]\w{0,5}):?[(\[]\d+(?:, ?\d+)*[)\]]", r"\1"),
        (r"(?i)\b(lines?|ln|col|column|row|offset|position)[ :#]+\d+", r"\1"),
        (r"^\s*\d+:\d+:?\s|\(\d+:\d+\)|(?<=: )\d+(?=: )|\+0x[0-9a-f]+", ""),
        # Addresses and generated ids.
        (r"\bat 0x[0-9a-fA-F]+|\b0x(?:0000)?[57cf][0-9a-f]{9,11}\b|\b0x0{4}[0-9a-f]{12}", "<at>"),
        (r"<[^<>]*\.\.\.[^<>]*[0-9a-f]{4}>|\.\.\.[ tx0-9a-f]*[0-9a-f]{2}>", "<at>"),
        (r"(?<=\w)@[0-9a-f]{5,8}\b|\bid='\d+'|(?<=-)[0-9a-f]{16}\b|\bpc=0x\w+", "<id>"),
        (r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<uuid>"),
        (r"(?i)\b(pid|tid|process|thread|goroutine|worker|seed|gw|pool)[ :=#-]*\d+", r"\1"),
        (r"==\d+==|(?<=' )\(\d+\)(?= panicked)|\(node:\d+\)|\b\d+(?= (?:Segm|Abort|Kill))", ""),
        (r"(localhost|127\.0\.0\.1|\[::1?\]):\d{5}|\bport=\d{5}", "<port>"),
        # Clocks that no test could have written down.
        (r"\d{4}[-/]\d\d[-/]\d\d[T _]\d\d[:_]\d\d[:_]\d\d[.,_]\d+(?:Z|[+-]\d\d:?\d\d)?", "<time>"),
        (r"datetime\((?:\d+, ){6}\d+|\b1[6-9]\d{8}(?:\.\d+|\d{3})\b", "<time>"),
    )
]
# In an assertion these are values, and so signal.
_OUTSIDE_ASSERTIONS = [
    re.compile(r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d\S*|\b\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?\b"),
    re.compile(
        r"(?:\b\d+m ?)?\b\d+(?:[.,]\d+)? ?(?:[mµun]?s|secs?|(?:milli)?seconds?|min(?:utes?)?)\b"
    ),
    re.compile(r"(?i)\b(?:time|took|elapsed|duration\w*|memory)[ :=]+[\d.]+(?: ?[kMG]i?B)?"),
    re.compile(r"[\d.]+ (?:runs|assertions|it|tests)/s|^\s*\d+\) |\[ *\d+(?:%|/\d+)\]"),
    re.compile(r"^\s*\[1[6-9]\d{8}\]"),  # Seconds since 1970. Elsewhere it may be an ID.
]


def without_noise(line: str) -> str:
    line = _TEMPORARY.sub(_temporary, line)
    for pattern, replacement in _ALWAYS:
        line = pattern.sub(replacement, line)
    if not _COMPARES.search(line) or re.search(r"(?i)assertions\b", line):
        for pattern in _OUTSIDE_ASSERTIONS:
            line = pattern.sub("", line)
    line = _SET.sub(lambda found: "{" + ", ".join(sorted(found[1].split(", "))) + "}", line)
    return " ".join(line.split())


def _temporary(path: re.Match[str]) -> str:
    """A file's own name in a temporary folder is signal, unless it is made up too."""
    name = path[0].rpartition("/")[2]
    return "<tmp>" if _RANDOM_NAME.search(name) else f"<tmp>/{name}"
