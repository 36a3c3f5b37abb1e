; For JavaScript and TypeScript.

; Layout
(parenthesized_expression) @group
(arrow_function parameters: (_) @group)
(empty_statement) @ignored
(jsx_text) @string

; Structure
[(program) (statement_block) (else_clause)] @block
((import_statement) @import (#set! patches_runner "from\"(node:test|vitest|@jest/globals)\"$"))
(class_declaration name: (_) @class.name) @class
(function_declaration name: (_) @function.name) @function
(generator_function_declaration name: (_) @function.name) @function
(method_definition name: (_) @function.name) @function
([(function_declaration parameters: (_) @function.parameters body: (_) @function.body)
  (generator_function_declaration parameters: (_) @function.parameters body: (_) @function.body)
  (function_expression parameters: (_) @function.parameters body: (_) @function.body)
  (method_definition parameters: (_) @function.parameters body: (_) @function.body)
  (arrow_function parameters: (_) @function.parameters body: (_) @function.body)
  (arrow_function parameter: (_) @function.parameters body: (_) @function.body)] @function
  (#set! main "^(async )?function main[(]")
  (#set! equality "^(public |function )?(equals?|isEqual|asymmetricMatch)[(]")
  (#set! tolerance "^(valueOf|\\[Symbol[.]toPrimitive\\])[(]"))
(variable_declarator
  name: (_) @function.name value: [(arrow_function) (function_expression)] @function)
(assignment_expression
  left: (_) @function.name right: [(arrow_function) (function_expression)] @function)
(pair key: (_) @function.name value: [(arrow_function) (function_expression)] @function)
(pair key: (_) @_key value: [(arrow_function) (function_expression)] @equality
  (#match? @_key "^.?(equals?|isEqual|asymmetricMatch).?$"))
(arguments . (string) @function.name [(arrow_function) (function_expression)] @function)
(arrow_function parameter: (_) @parameter)
[(assignment_pattern left: (_) @preset.name right: (_) @preset.value)
 (object_assignment_pattern left: (_) @preset.name right: (_) @preset.value)] @preset
(arrow_function body: (expression) @result)
((if_statement condition: (_) @branch.condition consequence: (_) @branch.then) @branch
  (#set! main "^if require[.]main===?module|^if import[.]meta[.](main|url)"))
(if_statement alternative: (_) @branch.otherwise) @branch
(ternary_expression
  condition: (_) @branch.condition consequence: (_) @branch.then alternative: (_) @branch.otherwise)
  @branch
(switch_case value: (_) @branch.condition . body: (_)? @branch.then) @branch @case
(switch_default) @last_case
((return_statement) @return (#set! rejection "^return false$"))
(return_statement (_) @result)
(variable_declarator name: (_) @definition.name value: (_) @definition.value) @definition
((assignment_expression left: (_) @definition.name right: (_) @definition.value) @definition
  (#set! patches_runner "^(assert|require[(]\"(node:)?assert[\\w/]*\"[)])[.][\\w.]+=")
  (#set! patches_runner.global "^(global|globalThis)[.](expect|test|it|describe|assert)=")
  (#set! patches_runner.process "^(process[.](exit|reallyExit)|Object[.]is)=")
  (#set! assertions_off "^console[.]assert=")
  (#set! exit "^process[.]exitCode=0$"))
(update_expression argument: (_) @increment.name) @increment
(augmented_assignment_expression left: (_) @increment.name right: (number)) @increment
(assignment_expression left: (_) @increment.name
  right: [(binary_expression operator: "+" right: (number)) (unary_expression operator: "!")])
  @increment
((binary_expression) @operation
  (#set! detects_runner "^[\\w.]*NODE_ENV[!=]==?\"test\"$|^\"test\"[!=]==?[\\w.]*NODE_ENV$")
  (#set! detects_runner.global "^[(]typeof (jest|describe|it|expect|vi)[)][!=]="))
(unary_expression) @operation
(subscript_expression) @lookup
(debugger_statement) @idle
((new_expression) @_new
  (#set! sleep "^new Promise(<\\w+>)?[(][^{]*[{]?setTimeout[(](\\w+|[(][)]=>\\w+[(][)]),")
  (#set! unique "^new Set(<[^(]+>)?[(][^)]"))
(expression_statement (unary_expression operator: "void" argument: (identifier))) @idle @loose

; Values
[(string) (template_string) (regex)] @string
(pair key: (property_identifier) @string)
(template_substitution) @interpolation
(number) @number
[(true) (false) (null) (undefined)] @constant
[(array) (object)] @collection
((pair key: (_) @entry.key value: (_) @entry.value) @entry
  (#set! skip "^\"(skip|todo)\":(true|\")")
  (#set! silencer "^\"rejectUnauthorized\":false"))

; Calls
(new_expression constructor: (_) @call.name arguments: (_)? @call.arguments) @call
((call_expression function: (_) @call.name arguments: (_) @call.arguments) @call
  (#set! idle "^(console|(this[.])?(log|logger))[.](?!assert)\\w+[(]|^debug[(]")
  (#set! sleep "^(sleep|delay)[(]")
  (#set! clamp "^Math[.]((max|min)[(]([-\\d.]+,|.*,[-\\d.]+[)]$)|abs[(])")
  (#set! match "[.](startsWith|endsWith|includes|has|test|match|indexOf)[(]")
  (#set! raise "^(Promise[.])?reject[(]|^process[.]exit[(][^0)]|^\\w+[(]new \\w*Error[(]")
  (#set! rejection "^(errors|problems|issues)[.]push[(]|^res[.](status|sendStatus)[(][45]")
  (#set! assertion "^(assert|expect|expectTypeOf|invariant)\\w*[(.<]")
  (#set! assertion.tap "^t[.](is|ok|true|false|throws\\w*|\\w*[eE]qual|same|assert[.]\\w+)[(]")
  (#set! vacuous "^(assert([.]ok)?|expect)[(](true|1)[),]|[|][|]true[)]|^expect[(].*[)][.]not$")
  (#set! skip "^(it|test|describe|suite|t|this|ctx)[.](\\w+[.])*(skip|todo|failing|fails)\\b")
  (#set! skip.prefixed "^x(it|test|describe)[(]")
  (#set! conditional_skip "^(it|test|describe)[.](skipIf|runIf)[(]")
  (#set! focus "^(it|test|describe|suite)[.]only\\b|^f(it|describe)[(]")
  (#set! mock "^(jest|vi|sinon|t[.]mock|mock)[.](mock|doMock|spyOn|stub|method)[(]")
  (#set! equals_anything "^expect[.]anything[(]")
  (#set! detects_runner "^process[.](execArgv|argv)\\b.*\"(--test|jest|mocha|vitest|[.]?test[.\"])")
  (#set! patches_runner "^expect[.]extend[(]|^require[(]\"node:test\"")
  (#set! silencer "^process[.]on[(]\"(uncaughtException|unhandledRejection)")
  (#set! exit "^(process|Deno)[.](exit|reallyExit)[(]0?[)]$"))
; Within a chain, as supertest, should.js and chai write them. A suite around one asserts nothing.
(call_expression function: (_) @_chain (#match? @_chain "[.]\\s*(should\\s*[.]|expect$)")) @assertion
(expression_statement (member_expression) @assertion
  (#match? @assertion "^expect\\s*[(]|[.]\\s*should\\s*[.]"))
(call_expression
  function: (_) @_test
  arguments: (_ . (_) @test.title [(arrow_function) (function_expression)])
  (#match? @_test "^[xf]?(it|test|specify)\\b|^(t|Deno)\\s*[.]\\s*test\\b")) @test
(call_expression
  function: (member_expression object: (_) @increment.name property: (_) @_method)
  (#any-of? @_method "shift" "pop")) @increment
((member_expression) @member
  (#set! detects_runner "^import[.]meta[.]vitest$")
  (#set! inspects_caller "^new Error[(][)][.]stack$|^arguments[.]callee[.]caller$"))
(program
  (if_statement condition: (_ (member_expression) @_runner) !alternative) @inline_tests
  (#eq? @_runner "import.meta.vitest"))

; Errors
((throw_statement) @raise (#set! stub "(?i)\"(not (yet )?implemented|todo|unimplemented|stub)"))
(try_statement body: (_) @handler.tried handler: (catch_clause body: (_) @handler.body) @handler)
(catch_clause parameter: (_) @handler.error) @handler
(call_expression
  function: (member_expression object: (_) @handler.tried property: (_) @_catch)
  arguments: (_ [(arrow_function body: (_) @handler.body)
                 (function_expression body: (_) @handler.body)] @handler)
  (#eq? @_catch "catch"))
(call_expression
  function: (member_expression property: (_) @_catch)
  arguments: (_ [(identifier) (member_expression)] @silencer)
  (#eq? @_catch "catch")
  (#match? @silencer "(?i)\\b(console|log|logger|debug|noop|ignore)\\b"))
(member_expression object: (_) @optional.subject optional_chain: (_)) @optional
(call_expression function: (member_expression property: (_) @_method) arguments: (_) @filter
  (#eq? @_method "filter"))
((expression_statement) @_statement (#set! silencer "^(await )?Promise[.]allSettled[(]"))
(finally_clause (statement_block (return_statement) @silencer))
(binary_expression left: (_) @default.subject operator: ["||" "??"] right: (_) @default.value)
  @default
(object_assignment_pattern left: (_) @default.subject right: (_) @default.value) @default
(object
  [(pair value: (_) @default.value) (spread_element (_) @default.value)] @default
  . (spread_element (_) @default.subject))
