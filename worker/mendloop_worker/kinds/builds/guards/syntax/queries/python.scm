; Layout
[(line_continuation) (string_start) (string_end)] @ignored
(expression_statement . [(string) (concatenated_string)] .) @ignored
(parenthesized_expression) @group

; Structure
[(module) (block) (else_clause)] @block
([(import_statement) (import_from_statement)] @import
  (#set! patches_runner "^(import|from) (_pytest|pluggy)\\b")
  (#set! equals_anything "^from (unittest[.])?mock import.*\\bANY\\b"))
(class_definition name: (_) @class.name) @class
((function_definition
  name: (_) @function.name parameters: (_) @function.parameters body: (_) @function.body) @function
  (#set! test "^(async )?def test")
  (#set! main "^def (main|cli)[(]")
  (#set! equality "^def __(eq|ne|lt|le|gt|ge|contains)__[(]"))
(lambda body: (_) @result)
(lambda parameters: (_)? @function.parameters body: (_) @function.body) @function
(assignment left: (_) @function.name right: (lambda) @function)
(pair key: (_) @function.name value: (lambda) @function)
(assignment left: (_) @equality.name right: (lambda) @equality (#match? @equality.name "__eq__$"))
(pair key: (_) @equality.name value: (lambda) @equality (#match? @equality.name "__eq__"))
(parameters
  [(identifier) @parameter
   (typed_parameter . (identifier) @parameter)
   (default_parameter name: (_) @parameter)
   (typed_default_parameter name: (_) @parameter)
   (list_splat_pattern (_) @parameter)
   (dictionary_splat_pattern (_) @parameter)])
(lambda_parameters (identifier) @parameter)
[(default_parameter name: (_) @preset.name value: (_) @preset.value)
 (typed_default_parameter name: (_) @preset.name value: (_) @preset.value)] @preset
((decorator) @decorator
  (#set! skip "^@(\\w+[.])*(skip|xfail|expectedFailure)\\b")
  (#set! conditional_skip "^@(\\w+[.])*skip(if|If|Unless)\\b")
  (#set! mock "^@(mock[.])?patch\\b")
  (#set! suppression "no_type_check"))
((if_statement condition: (_) @branch.condition consequence: (_) @branch.then) @branch
  (#set! main "^if __name__==\"__main__\""))
(if_statement alternative: (else_clause) @branch.otherwise) @branch
(elif_clause condition: (_) @branch.condition consequence: (_) @branch.then) @branch
(conditional_expression . (_) @branch.then . (_) @branch.condition . (_) @branch.otherwise) @branch
(case_clause (case_pattern) @branch.condition consequence: (_) @branch.then) @branch @case
(case_clause (case_pattern "_")) @last_case
((return_statement) @return (#set! rejection "^return False$"))
(return_statement (_) @result)
((assignment left: (_) @definition.name right: (_) @definition.value) @definition
  (#set! patches_runner "^(unittest[.]|pytest[.]|builtins[.]|TestCase[.]|sys[.]excepthook)[\\w.]*=")
  (#set! skip "^([\\w.]+[.])?__test__=False|^pytestmark=.*[.](skip|xfail)\\b")
  (#set! conditional_skip "^pytestmark=.*[.]skipif")
  (#set! assertions_off "^os[.]environ\\[\"PYTHONOPTIMIZE")
  (#set! mock "^sys[.]modules\\["))
(assignment left: (_) @increment.name
  right: [(binary_operator operator: "+" right: (integer)) (not_operator)]) @increment
(augmented_assignment left: (_) @increment.name right: (integer)) @increment
[(binary_operator) (comparison_operator) (boolean_operator) (not_operator) (unary_operator)]
  @operation
((comparison_operator) @operation
  (#set! detects_runner "^\"(_?pytest|unittest|nose)[\\w.]*\"(not )?in .*(modules|argv|environ)")
  (#set! detects_runner.argv "\"[-_.\\w]*test[\\w.]*\".*sys[.]argv|sys[.]argv.*\"\\w*(py|unit)test"))
(subscript) @lookup
[(pass_statement) (ellipsis) (global_statement) (delete_statement)] @idle

; Values
(string) @string
(interpolation) @interpolation
[(integer) (float)] @number
[(true) (false) (none)] @constant
[(list) (tuple) (set) (dictionary) (expression_list)] @collection
(pair key: (_) @entry.key value: (_) @entry.value) @entry

; Calls
((call function: (_) @call.name arguments: (_) @call.arguments) @call
  (#set! idle "^(print|pprint|breakpoint|warnings[.]warn|traceback[.]print_exc)[(]")
  (#set! idle.logging "^(self[.])?_?(?i:log|logger|logging)[.]")
  (#set! sleep "^(\\w+[.])?sleep[(]")
  (#set! clamp "^((max|min)[(]([-\\d.]+,|.*,[-\\d.]+[)]$)|abs[(])")
  (#set! unique "^(set|dict[.]fromkeys)[(][^)]|[.]drop_duplicates[(]")
  (#set! match "[.](startswith|endswith|find|issubset)[(]|^re[.](match|search|fullmatch)[(]")
  (#set! raise "^(sys[.]exit|exit|abort|parser[.]error)[(][^0)]|[.]raise_for_status[(]")
  (#set! rejection "^(self[.])?_?(errors|problems|issues|violations)[.](append|add)[(]")
  (#set! silencer "^(contextlib[.])?suppress[(]|^warnings[.]\\w*filter\\w*[(]\"ignore")
  (#set! loose "^(typing[.]|t[.])?cast[(]")
  (#set! assertion "^(\\w+[.])*(assert\\w+|raises|warns|fail)[(]")
  (#set! vacuous "^self[.]assert(True[(]True|False[(]False|Equal[(](.+),\\2[)]$)")
  (#set! skip "^(pytest[.](skip|xfail)|self[.]skipTest|(unittest[.])?SkipTest)[(]")
  (#set! conditional_skip "^pytest[.]importorskip[(]")
  (#set! mock "^(monkeypatch[.]set|mocker[.]patch|(mock[.])?patch[(.]|setattr[(])")
  (#set! detects_runner "^sys[.]modules[.]get[(]\"(_?pytest|unittest)")
  (#set! patches_runner "^setattr[(](unittest|builtins|pytest)\\b")
  (#set! patches_runner.reading "^(open|Path)[(].*[\"/]test_\\w+[.]py")
  (#set! inspects_caller "^(inspect[.](stack|currentframe)|sys[.]_getframe|traceback[.]\\w+_stack)")
  (#set! exit "^(sys[.]exit|exit|quit|os[.]_exit|SystemExit)[(](0|None)?[)]$")
  (#set! exit.later "^atexit[.]register[(].*exit\\b"))
(call
  function: (attribute object: (_) @increment.name attribute: (_) @_method)
  (#any-of? @_method "pop" "popleft")) @increment
(call function: (_) @_next arguments: (_ . (_) @increment.name) (#eq? @_next "next")) @increment
((keyword_argument) @_argument
  (#set! silencer "^(errors=\"(ignore|replace|coerce)\"|(ignore_errors|return_exceptions|missing_ok)=True|on_bad_lines=\"skip\")")
  (#set! silencer.unchecked "^(check|verify|strict|validate)=False")
  (#set! tolerance "^compare=False"))
(attribute object: (_) @_mock attribute: (_) @_any (#eq? @_mock "mock") (#eq? @_any "ANY"))
  @equals_anything
((identifier) @assertions_off (#eq? @assertions_off "__debug__"))

; Errors
((raise_statement) @raise (#set! stub "^raise NotImplemented") (#set! exit "^raise SystemExit$"))
((assert_statement) @assertion
  (#set! vacuous "^assert ?(True|1|\"[^\"]+\")(,|$)|\\bor True\\b|^assert True or|^assert (.+)==\\3$"))
(try_statement body: (_) @handler.tried (except_clause (block) @handler.body) @handler)
(except_clause value: (_) @handler.type) @handler
(except_clause value: (as_pattern alias: (_) @handler.error)) @handler
((except_clause) @handler
  (#set! catch_all "^except:|^except[^:]*\\b(BaseException|Exception|AssertionError)\\b[^:]*:"))
(if_clause) @filter
(finally_clause (block (return_statement) @silencer))
(boolean_operator left: (_) @default.subject operator: "or" right: (_) @default.value) @default
(call
  function: (attribute object: (_) @default.subject attribute: (_) @_get)
  arguments: (_ (_) . (_) @default.value .)
  (#any-of? @_get "get" "getenv" "pop")) @default
(call
  function: (attribute object: (_) @default.subject attribute: (_) @_set)
  arguments: (_ . (string) . (_) @default.value .)
  (#eq? @_set "setdefault")) @default
(call
  function: (_) @_next arguments: (_ . (generator_expression) @default.subject . (_) @default.value .)
  (#eq? @_next "next")) @default
(dictionary
  [(pair value: (_) @default.value) (dictionary_splat (_) @default.value)] @default
  . (dictionary_splat (_) @default.subject))
(binary_operator left: (_) @default.value operator: "|" right: (_) @default.subject
  (#match? @default.value "^([{]|[A-Z_]+$)")) @default
(call
  function: (_) @_getattr arguments: (_ . (_) @default.subject (_) . (_) @default.value .)
  (#eq? @_getattr "getattr")) @default

; Types
((type) @annotation (#set! loose "^((typing[.]|t[.])?Any|object)$"))
(assignment right: (identifier) @loose (#eq? @loose "Any"))
