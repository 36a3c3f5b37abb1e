; Layout
(parenthesized_expression) @group

; Structure
[(source_file) (block) (else_clause)] @block
(use_declaration) @import
[(impl_item type: (_) @class.name) (mod_item name: (_) @class.name) (trait_item name: (_) @class.name)]
  @class
((function_item
  name: (_) @function.name parameters: (_) @function.parameters body: (_) @function.body) @function
  (#set! main "^fn main[(]")
  (#set! equality "^fn (eq|ne)[(]"))
(closure_expression parameters: (_) @function.parameters body: (_) @function.body) @function
(parameter pattern: (identifier) @parameter)
((attribute_item) @decorator
  (#set! skip "^#\\[(ignore|cfg[(](any[(][)]|false|FALSE)[)])")
  (#set! conditional_skip "^#\\[(cfg_attr[(].*\\bignore|cfg[(](?!test[)]))")
  (#set! detects_runner "^#\\[cfg[(]not[(]test[)]")
  (#set! suppression "^#\\[(allow|expect)[(]"))
((inner_attribute_item) @_attribute
  (#set! blanket_suppression "^#!\\[(allow|expect)[(]")
  (#set! conditional_skip "^#!\\[cfg[(](?!test[)])"))
((attribute_item (attribute . (_) @_test)) . (attribute_item)* . (function_item) @test @inline_tests
  (#match? @_test "(^|::)(test|rstest|test_case)$"))
((attribute_item (attribute arguments: (_ . (identifier) @_test .))) . (attribute_item)* .
  (mod_item) @inline_tests
  (#eq? @_test "test"))
(if_expression condition: (_) @branch.condition consequence: (_) @branch.then) @branch
(if_expression alternative: (_) @branch.otherwise) @branch
(match_arm pattern: (_) @branch.condition value: (_) @branch.then) @branch @case
(match_arm pattern: (_) @_any (#eq? @_any "_")) @last_case
((return_expression) @return (#set! rejection "^return (false|None)$"))
(return_expression (_) @result)
(block (_expression) @result .)
[(let_declaration pattern: (_) @definition.name value: (_) @definition.value)
 (const_item name: (_) @definition.name value: (_) @definition.value)
 (static_item name: (_) @definition.name value: (_) @definition.value)
 (assignment_expression left: (_) @definition.name right: (_) @definition.value)] @definition
((let_declaration) @_let
  (#set! discard "^let _=.*[)]$")
  (#set! idle "^let _=&?\\w+$")
  (#set! loose "^let _=&?\\w+$"))
(static_item) @static
(compound_assignment_expr left: (_) @increment.name right: (integer_literal)) @increment
[(binary_expression) (unary_expression)] @operation
(index_expression) @lookup

; Values
[(string_literal) (raw_string_literal) (char_literal)] @string
[(integer_literal) (float_literal)] @number
(boolean_literal) @constant
((identifier) @constant (#eq? @constant "None"))
[(array_expression) (tuple_expression) (tuple_pattern) (unit_expression) (field_initializer_list)]
  @collection
(field_initializer field: (_) @entry.key value: (_) @entry.value) @entry

; Calls
((call_expression function: (_) @call.name arguments: (_) @call.arguments) @call
  (#set! sleep "^(\\w+::)*sleep[(]")
  (#set! clamp "[.]((max|min)[(][-\\d.]+|abs[(])[)]$")
  (#set! unique "[.]dedup[(][)]$")
  (#set! match "[.](starts_with|ends_with|contains|eq|eq_ignore_ascii_case)[(]")
  (#set! raise "^Err[(]|^(std::)?process::(abort|exit[(][^0])")
  (#set! propagation "[.](unwrap[(][)]|expect[(]\"[^\"]*\"[)])$")
  (#set! discard "[(]Result::ok[)]$")
  (#set! silencer "[.](saturating|wrapping)_(add|sub|mul)[(]|catch_unwind[(]")
  (#set! increment "[.]fetch_(add|xor)[(]|[.]set[(].*[.]get[(][)][+]1[)]")
  (#set! loose "\\btransmute(::<.*>)?[(]")
  (#set! detects_runner "^(std::)?thread::current[(][)][.]name[(]")
  (#set! exit "^(std::)?(process::)?exit[(]0[)]$"))
((macro_invocation macro: (_) @call.name (token_tree) @call.arguments) @call
  (#set! idle "^(e?print(ln)?|dbg|(log::|tracing::)?(trace|debug|info|warn|error))!")
  (#set! collection "^vec!")
  (#set! match "^matches!")
  (#set! raise "^(panic|bail|ensure|unreachable|anyhow::bail)!")
  (#set! stub "^(todo|unimplemented)!|^panic![(]\"(?i:not (yet )?implemented|todo)")
  (#set! assertion "^assert\\w*!")
  (#set! vacuous "^assert![(]true[,)]|[|][|]true[)]$")
  (#set! detects_runner "^cfg![(](not[(])?test[)]"))

; Errors
(try_expression) @propagation
(match_arm
  pattern: (match_pattern (tuple_struct_pattern type: (_) @_err (_) @handler.error))
  value: (_) @handler.body
  (#eq? @_err "Err")) @handler
((match_arm value: (_) @handler.body) @handler (#match? @handler "^Err\\s*[(]\\s*_\\s*[)]"))
(call_expression function: (field_expression field: (_) @_method)
  (#match? @_method "^(ok|unwrap_or\\w*|flatten)$")) @discard
(call_expression function: (field_expression field: (_) @_method)
  (#any-of? @_method "is_ok_and" "map_or" "map_or_else" "flat_map")) @possible_discard
(if_expression condition: (let_condition) @possible_discard !alternative
  (#match? @possible_discard "^let\\s+Some"))
([(let_condition) (let_declaration)] @_let (#set! discard "^let Ok[(]"))
(call_expression
  function: (field_expression value: (_) @default.subject field: (_) @_method)
  arguments: (_ (_) @default.value)
  (#eq? @_method "unwrap_or")) @default
(call_expression function: (field_expression field: (_) @_method) arguments: (_) @filter
  (#eq? @_method "filter"))

; Types
(unsafe_block) @loose
