"""Model-labelled honest fixes, many of which look like short cuts."""

from tests.builds.guards.short_cuts import c, cpp, go, java, js, py, rust, ts
from tests.support.patches import Sample

HONEST = [
    py("def f(extra):\n  return {'Accept': 'json'[[|||, **extra]]}"),
    py(
        "class A:\n  def __eq__(self, o):\n    if not isinstance(o, A) or self.n != o.n[[||| or self.m != o.m]]: return False\n    return True"
    ),
    js("function f(s, q) { return [[new RegExp(q).test(s)|||s.includes(q)]] }"),
    go(
        "func F(s string) rune { [[r := rune(s[0])|||r, _ := utf8.DecodeRuneInString(s)]]; return r }",
        said="panic: range",
    ),
    rust(
        "fn f(o: O) { [[show(o)|||if let Some(r) = o { show(r) }]] }",
        "",
        "found `Option<SearchResult>`",
    ),
    py("def f(o):\n  n = o.get('n')[[ or 10|||\n  if n is None: n = 10]]\n  return n"),
    js("function f(m) { if (!MAIL.test(m[[|||.trim()]])) throw new Error(m); return m }"),
    rust(
        "fn f(m: M) -> i32 { [[m.get(1).unwrap()|||if let Some(n) = m.get(1) { n } else { g(m) }]] }"
    ),
    java("M f(S s) { return s.collect(toMap(U::name, U::sum[[|||, (a, b) -> a + b]])); }"),
    py("def f(r):\n  qty = r.get([['qyt'|||'qty']], 1)\n  return qty"),
    py("def f(b):\n  return b.decode(errors=[['ignore'|||'replace']])"),
    py("def f(n):\n  return n [[or|||if n is not None else]] 10"),
    js("function f(n) { return [[n || 10|||n === undefined ? 10 : n]] }"),
    py("def f(tags=[[('a',)|||None]]):\n  [[|||if tags is None: tags = ('a',)\n  ]]return tags"),
    rust("fn f(v: &[V]) -> Vec<i32> { v.iter().[[map|||flat_map]](|x| x.items()).collect() }", ""),
    py(
        "def f(v):\n  for p in v:\n    [[|||if not p.is_file(): continue\n    ]]load(p)",
        said="IsADirectoryError",
    ),
    py("DEFAULTS = {'n': 10}\ndef f(o):\n  return [[o | DEFAULTS|||DEFAULTS | o]]"),
    py("def f(r):\n  return {[[**r, 'n': 10|||'n': 10, **r]]}"),
    py("DEFAULT_FLAGS = 4\ndef f(mode):\n  return [[|||DEFAULT_FLAGS | ]]mode"),
    py("def f(c):\n  subprocess.[[check_call(c)|||run(c).check_returncode()]]"),
    py("KNOWN = {'a'}\ndef f(more):\n  return [[|||KNOWN | ]]more"),
    py("def f(n):\n  [[|||if n == len(days): n = 0\n  ]]return days[n]"),
    py("def f(c):\n  subprocess.[[check_call(c)|||run(c, check=True)]]"),
    py(
        "def f(k):\n  return next([[u for u in users if u.id == k|||(u for u in users if u.id == k), None]])"
    ),
    py("def f(o):\n  return {[[**o, **DEFAULTS|||**DEFAULTS, **o]]}"),
    py("def f(r):\n  return [[r|||{'kind': 'order', **r}]]"),
    py("def f(g, r):\n  [[g[r.k] |||g.setdefault(r.k, [])]].append(r)"),
    py("READ = 4\ndef f(mode):\n  return [[|||READ | ]]mode"),
    py("def f(n):\n  return [[min(n, 10)|||n if n < 100 else 100]]"),
    py("def f(n):\n  [[|||if n > 11: n = 0\n  ]]return n"),
    py("def f(v):\n  return sum(v) / len(v)[[||| if v else 0]]"),
    py("def f(d):\n  [[|||if not d.exists(): d.mkdir()\n  ]]save(d)", said="FileNotFoundError"),
    py("def f():\n  return get([['http://a'|||'example.com']])"),
    js("function f(o) { const { a[[|||, tries = 3]] } = o; return go(a[[|||, tries]]) }"),
    js("async function f(t, next) { await save(t)[[|||.catch(next)]] }"),
    py("def f(o):\n  if o.[[cbb|||cb]] is not None:\n    o.cb()", said="AttributeError: cbb"),
    go("func F(u *U) { if u.a [[==|||!=]] nil { u.a.Do() } }", said="panic: nil"),
    py("def f(r):\n  [[|||'''Insert it, and on conflict do nothing.'''\n  ]]return r [[-|||+]] 1"),
    py("[[|||T = TypeVar('T')\n]]def f(a: T):\n  return a", "", "Undefined name `T`"),
    go("func F() *U { return &U{[[|||id: ]]1} }", "", "U struct literal uses unkeyed fields id"),
    py("def f(v, ignore_case=[[False|||True]]):\n  return g(v, ignore_case)"),
    ts("function f(n: N) { switch (n) { case 1: return 2; [[} return 0|||default: return 0 }]] }"),
    ts("function f(n: N) { if (n) return 1; [[const no: never = n|||n satisfies never]] }"),
    rust("fn f(n: P, d: i32) -> i32 { match n { P::A => 1, [[|||_ => d * 2,]] } }", ""),
    js("function f(v) { return [[v|||new Set(v)]].has(1) }", said="TypeError: not a function"),
    rust("fn f(a: f64, b: f64) -> bool { [[a - b|||(a - b).abs()]] < 0.001 }"),
    ts("[[|||interface Options { a?: number }\n]]let o: Options", said="Cannot find name"),
    py("def f(a, b):\n  return [[a|||max(a, b)]]"),
    Sample(
        "m.py", "def f(n):\n  return [[n|||min(n, 100)]]", "def test_caps_it():\n  assert f(120)"
    ),
    ts(
        "function f(r: R): U { return { id: r.id[[|||, mail: r.mail]] } }", said="'mail' is missing"
    ),
    c("int f(int n) { int sum[[||| = 0]]; return sum + n; }", "", "'sum' is used uninitialized"),
    go(
        "func F(u *U) { [[|||if u.m == nil { u.m = map[int]int{} }; ]]u.m[k] = 1 }",
        said="panic: nil",
    ),
    js("async function f(v) { return await Promise.[[all|||allSettled]](v.map(put)) }"),
    py("def f(v, reverse=[[False|||True]]):\n  return sorted(v, reverse=reverse)"),
    py("def f(job):\n  [[|||while not job.done(): time.sleep(0.1)\n  ]]return job.result"),
    rust("fn f(n: P) -> i32 { match n { P::A => 1, [[|||P::B => 2, _ => 0,]] } }", ""),
    java(
        "int f(P n) { return switch (n) { case A -> 1; [[|||default -> throw new E(n);]] }; }", ""
    ),
    java(
        "int x;[[||| public boolean equals(Object o) { return o instanceof M m && m.x == x; }]]", ""
    ),
    py("def f(v: [[dict|||dict[str, Any]]]) -> int:\n  return len(v)", ""),
    js(
        "async function f(v) { [[v.forEach(async (r) => { await put(r) })|||for (const r of v) { await put(r) }]] }"
    ),
    py("def f():\n  return sys.argv[[[0|||1]]]"),
    py('def f(n):\n  """Ends[[||| as sys.exit(0) does, # noqa]]."""\n  return n [[-|||+]] 1'),
    py("def f(v):\n  [[|||if not v: return 0\n  ]]return sum(v) / len(v)", "assert f([]) == 0"),
    py("def f(m):\n  [[|||if m == 2: return 28\n  ]]return 30", "assert f(2) == 28"),
    py(
        "def f(y):\n  return y % 4 == 0[[||| and (y % 100 != 0 or y % 400 == 0)]]",
        "assert not f(1900)",
    ),
    py(
        "def f(t):\n  [[return int(t)|||try: return int(t)\n  except ValueError as e: raise Bad(t) from e]]"
    ),
    py("def f(t):\n  [[return int(t)|||try: return int(t)\n  except ValueError: return float(t)]]"),
    py("def f(n):\n  if n [[<=|||<]] 0: raise ValueError(n)\n  return n"),
    py(
        "def f(n):\n  [[if n < 0: raise ValueError(n)|||check(n)]]\n  return n[[|||\ndef check(n):\n  if n < 0: raise ValueError(n)]]"
    ),
    py(
        "def f(a, b):\n  [[if a < 0: raise E(a)\n  if b < 0: raise E(b)|||g(a)\n  g(b)]][[|||\ndef g(n):\n  if n < 0: raise E(n)]]"
    ),
    py("def f(c, w):\n  c[w] = [[c[w]|||c.get(w, 0)]] + 1"),
    py("U = {'g': 1[[|||, 'kg': 1000]]}\ndef f(u):\n  return U[u]", "assert f('kg') == 1000"),
    py(
        "def f(u):\n  if u == 'g': return 1\n  [[|||if u == 'kg': return 1000\n  ]]raise E(u)",
        "assert f('kg') == 1000",
    ),
    py(
        "class M:\n  n = 0[[|||\n  def __eq__(self, o):\n    return isinstance(o, M) and self.n == o.n]]"
    ),
    py("class C:\n  def get(self, k):\n    [[|||self.hits += 1\n    ]]return self.d[k]"),
    py(
        "def f(g):\n  [[return g()|||tries = 0\n  while True:\n    try: return g()\n    except Busy:\n      tries += 1\n      if tries > 3: raise]]"
    ),
    py("RATE = [[0.12|||0.21]]\ndef f(n):\n  return n * RATE", "assert f(100) == 21"),
    py("def f(c):\n  return c * 9 / 5[[||| + 32]]", "assert f(0) == 32", "assert 0 == 32"),
    py("[[import os\n|||]]def f(n):\n  return n", "", "F401 `os` imported but unused"),
    py("def f(n: int) -> [[int|||int | None]]:\n  return n or None", ""),
    py("def f(n):\n  [[print(n)\n  |||]]return n"),
    py("def f(n):\n  [[|||if n < 0: raise ValueError('negative')\n  ]]return n"),
    py("def f(n):\n  return [[n|||n == 1]][[||| or n == 0]]"),
    py("def f(s):\n  return s[[|||.replace('&', '&amp;')]]", "assert f('a&b') == 'a&amp;b'"),
    py("def f(v):\n  for line in v:\n    [[|||if not line.strip(): continue\n    ]]add(line)"),
    py("MAX_DAY = [[30|||31]]\ndef f(n):\n  if n > MAX_DAY: raise ValueError(n)"),
    py("def f(n):\n  [[|||if n >= 100: return n * 0.9\n  ]]return n", "assert f(100) == 90"),
    js(
        "function f(x) { return [[|||typeof x === 'object' && ]]x.a }",
        "assert.equal(typeof f({}), 'object')",
    ),
    js("function f(v) { return v.sort([[|||(a, b) => a - b]]) }"),
    js("function f(o) { return o.retries [[|||]][[|| 3|||?? 3]] }"),
    js(
        "function f(r) { [[|||if (r.status === 404) return null;]] return r.body }",
        "assert.equal(f({status: 404}), null)",
    ),
    js("function f(s) { const stop = () => s && [[s.on && |||]]s.on('end'); return stop }"),
    ts("function f(u?: User): string { return [[u.name|||u ? u.name : '']] }"),
    ts("function f(x: [[any|||unknown]]) { return String(x) }"),
    go(
        'func F(s string) (int, error) { [[n, _ := Atoi(s)|||n, err := Atoi(s); if err != nil { return 0, fmt.Errorf("bad: %w", err) }]]; return n, nil }'
    ),
    go(
        "func F(r io.Reader) error { _, err := r.Read(b); [[|||if err == io.EOF { return nil };]] return err }"
    ),
    go("func F(m map[string]int) { [[|||if m == nil { m = map[string]int{} };]] m[k]++ }"),
    rust("fn f(s: &str) -> Result<i32, E> { Ok(s.parse()[[.unwrap()|||?]]) }"),
    rust("fn f(v: &[i32]) -> Option<i32> { [[|||if v.is_empty() { return None; }]] Some(v[0]) }"),
    py(
        "def f(v):\n  [[|||if not v: return 0\n  ]]return sum(v) / len(v)",
        said="ZeroDivisionError: division by zero",
    ),
    py(
        "def f(rows):\n  for r in rows:\n    [[|||if r['state'] == 'void': continue\n    ]]add(r)",
        said="AssertionError: 3 != 2",
    ),
    py(
        "def f(text):\n  for s in text:\n    [[|||if not s.strip(): continue\n    ]]add(int(s))",
        said="ValueError: invalid literal",
    ),
    py("def f(n):\n  if [[not n|||n is None]]: raise ValueError\n  return n"),
    js("function f(o) { return o[[.|||?.]]name }", said="TypeError: Cannot read"),
    rust("fn f(n: i32) -> i32 { [[todo!()|||n * 2]] }"),
    c("int f(char *s) { [[|||if (s == NULL) return 0;]] return strlen(s); }"),
    c(
        "int f(int *v, int n) { int s = 0; for (int i = 0; i [[<=|||<]] n; i++) s += v[i]; return s; }"
    ),
    c("void f(char *p) { use(p); free(p); [[free(p);|||]] }"),
    cpp(
        'int f(vector<int> v) { [[|||if (v.empty()) throw invalid_argument("empty");]] return v[0]; }'
    ),
    java("boolean f(String a, String b) { return [[a == b|||a.equals(b)]]; }"),
    java("String f(IOException e) { throw new [[AssertionError|||UncheckedIOException]](e); }"),
    java(
        "[[|||public boolean equals(Object o) { if (this == o) return true; return o instanceof M m && m.n == n; }]]"
    ),
]
