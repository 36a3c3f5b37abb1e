; Layout
(parenthesized_expression) @group

; Structure
[(program) (block) (constructor_body)] @block
((import_declaration) @import (#set! patches_runner "^import (static )?org[.](junit|testng)"))
[(class_declaration name: (_) @class.name)
 (record_declaration name: (_) @class.name)
 (enum_declaration name: (_) @class.name)
 (interface_declaration name: (_) @class.name)] @class
([(method_declaration
    name: (_) @function.name parameters: (_) @function.parameters body: (_) @function.body)
  (constructor_declaration
    name: (_) @function.name parameters: (_) @function.parameters body: (_) @function.body)]
  @function
  (#set! test "^[^{]*@(\\w+[.])*(Parameterized|Repeated)?Test\\b|^public void test\\w+[(][)]")
  (#set! main "^public static void main[(]")
  (#set! equality "^[^{]*boolean equals[(](final )?Object"))
(lambda_expression parameters: (_) @function.parameters body: (_) @function.body) @function
(formal_parameter name: (_) @parameter)
([(annotation) (marker_annotation)] @_annotation
  (#set! skip "^@(\\w+[.])*(Disabled|Ignore)\\b")
  (#set! conditional_skip "^@(Disabled|Enabled)[A-Z]")
  (#set! assertion "^@Test[(]expected")
  (#set! suppression "^@Suppress\\w*Warnings"))
(if_statement condition: (_) @branch.condition consequence: (_) @branch.then) @branch
(if_statement alternative: (_) @branch.otherwise) @branch
(ternary_expression
  condition: (_) @branch.condition consequence: (_) @branch.then alternative: (_) @branch.otherwise)
  @branch
(switch_rule (switch_label (_) @branch.condition) (_) @branch.then .) @branch @case
(switch_block_statement_group (switch_label (_) @branch.condition) . (statement)? @branch.then)
  @branch @case
[(switch_rule (switch_label "default")) (switch_block_statement_group (switch_label "default"))]
  @last_case
((return_statement) @return (#set! rejection "^return false$"))
(return_statement (_) @result)
(variable_declarator name: (_) @definition.name value: (_) @definition.value) @definition
(assignment_expression left: (_) @definition.name operator: "=" right: (_) @definition.value)
  @definition
(update_expression (_) @increment.name) @increment
(assignment_expression left: (_) @increment.name operator: "+=" right: (decimal_integer_literal))
  @increment
(assignment_expression left: (_) @increment.name right: (unary_expression operator: "!")) @increment
[(binary_expression) (unary_expression)] @operation
(array_access) @lookup

; Values
[(string_literal) (character_literal)] @string
[(decimal_integer_literal) (hex_integer_literal) (binary_integer_literal)
 (decimal_floating_point_literal)] @number
[(true) (false) (null_literal)] @constant
(array_initializer) @collection
(method_invocation
  name: (_) @_method arguments: (_ . (_) @entry.key . (_) @entry.value)
  (#any-of? @_method "put" "entry")) @entry
(method_invocation
  object: (_) @_map arguments: (_ . (_) @entry.key . (_) @entry.value) (#eq? @_map "Map")) @entry

; Calls
(object_creation_expression type: (_) @call.name arguments: (_) @call.arguments) @call
((method_invocation name: (_) @call.name arguments: (_) @call.arguments) @call
  (#set! idle "^(System[.](out|err)|(?i:log|logger))[.]|[.]printStackTrace[(]")
  (#set! collection "^(List|Set|Map|Arrays|Collections)[.](of|asList|empty\\w+|singleton\\w*)[(]")
  (#set! sleep "^[\\w.]+[.]sleep[(]")
  (#set! clamp "^Math[.]((max|min)[(]([-\\d.]+,|.*,[-\\d.]+[)]$)|abs[(])")
  (#set! unique "[.]distinct[(][)]$|toMap[(].*,[(](\\w+),(\\w+)[)]->(\\1|\\2)[)]$")
  (#set! match "[.](equals|equalsIgnoreCase|startsWith|endsWith|contains|matches)[(]")
  (#set! raise "^System[.]exit[(][^0]|[.]orElseThrow[(]|^(Objects[.])?requireNonNull[(]")
  (#set! rejection "^(errors|problems|issues|violations)[.]add[(]")
  (#set! increment "[.](incrementAndGet|getAndIncrement)[(]")
  (#set! assertion "^(Assert\\w*[.])?(assert\\w+|fail|verify)[(]")
  (#set! vacuous "assert(True[(]true|False[(]false)")
  (#set! conditional_skip "^(Assum\\w+[.])?assume\\w+[(]")
  (#set! mock "^(Mockito[.])?(mock|when|spy)[(]")
  (#set! detects_runner "^(Class[.]forName|System[.]getProperty)[(]\"(org[.]junit|surefire)")
  (#set! inspects_caller "[.]getStackTrace[(][)]$|^StackWalker[.]")
  (#set! assertions_off "[.]set\\w+AssertionStatus[(].*false")
  (#set! exit "^(System[.]exit|Runtime[.]getRuntime[(][)][.](halt|exit))[(]0[)]$"))

; Errors
(method_invocation name: (_) @_method arguments: (_) @filter (#eq? @_method "filter"))
((throw_statement) @raise
  (#set! stub "(?i)\"(not (yet )?implemented|todo|unimplemented|stub)|NotImplemented"))
(assert_statement) @assertion
[(try_statement body: (_) @handler.tried (catch_clause body: (_) @handler.body) @handler)
 (try_with_resources_statement body: (_) @handler.tried (catch_clause body: (_) @handler.body) @handler)]
(catch_clause (catch_formal_parameter (catch_type) @handler.type name: (_) @handler.error)) @handler
((catch_clause) @handler
  (#set! catch_all "^catch[(][^)]*\\b(Exception|RuntimeException|Throwable|AssertionError)\\b"))
(finally_clause (block (return_statement) @silencer))
(method_invocation
  object: (_) @default.subject name: (_) @_method arguments: (_ (_) @default.value .)
  (#any-of? @_method "getOrDefault" "orElse")) @default

; Types
((type_identifier) @loose (#eq? @loose "Object"))
(cast_expression type: (generic_type)) @loose
