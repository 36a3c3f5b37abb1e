; For C and C++.

; Layout
(parenthesized_expression) @group

; Structure
[(translation_unit) (compound_statement) (else_clause)] @block
(preproc_include) @import
((function_definition body: (_) @function.body) @function
  (#set! test "^(static )?(void|int|bool) (test\\w*|\\w+_test)[(]|^(TYPED_)?TEST(_[A-Z]+)?[(]")
  (#set! skip "^TEST\\w*[(][^)]*\\bDISABLED_")
  (#set! main "^int main[(]")
  (#set! patches_runner "^void (abort|exit|__assert_fail)[(]")
  (#set! equality "^[\\w :]*bool [\\w:]*operator ?[=!]=[(]"))
(function_definition
  declarator: (function_declarator declarator: (_) @_macro parameters: (_) @function.name)
  (#match? @_macro "^(TYPED_)?TEST")) @function
(function_definition
  declarator: [
    (function_declarator declarator: (_) @function.name parameters: (_) @function.parameters)
    (_ (function_declarator declarator: (_) @function.name parameters: (_) @function.parameters))])
  @function
(parameter_declaration declarator: [(identifier) @parameter (_ (identifier) @parameter)])
(if_statement condition: (_) @branch.condition consequence: (_) @branch.then) @branch
(if_statement alternative: (_) @branch.otherwise) @branch
(conditional_expression
  condition: (_) @branch.condition consequence: (_) @branch.then alternative: (_) @branch.otherwise)
  @branch
(case_statement value: (_) @branch.condition . (_)? @branch.then) @branch @case
(case_statement !value) @last_case
(preproc_if condition: (_) @branch.condition) @branch
((return_statement) @return
  (#set! raise "^return ?-?(E[A-Z]{3,}|\\w*(ERR|FAIL)\\w*)$")
  (#set! rejection "^return ?(-1|false|NULL|nullptr)$"))
(return_statement (_) @result)
(init_declarator declarator: (_) @definition.name value: (_) @definition.value) @definition
(assignment_expression left: (_) @definition.name operator: "=" right: (_) @definition.value)
  @definition
(preproc_def name: (_) @definition.name value: (_) @definition.value) @definition
(enumerator name: (_) @definition.name value: (_) @definition.value) @definition
(declaration (storage_class_specifier)) @static
(update_expression argument: (_) @increment.name) @increment
(assignment_expression left: (_) @increment.name operator: "+=" right: (number_literal)) @increment
(assignment_expression left: (_) @increment.name right: (unary_expression operator: "!")) @increment
[(binary_expression) (unary_expression)] @operation
(subscript_expression) @lookup
(expression_statement
  (cast_expression type: (_) @_void value: (identifier)) (#eq? @_void "void")) @idle @loose

; Values
[(string_literal) (char_literal)] @string
((preproc_arg) @string (#match? @string "^\\s*\""))
(number_literal) @number
((preproc_arg) @number (#match? @number "^\\s*[0-9]"))
[(true) (false) (null)] @constant
(initializer_list) @collection
(initializer_list (initializer_list . (_) @entry.key . (_) @entry.value .) @entry)

; Calls
((call_expression function: (_) @call.name arguments: (_) @call.arguments) @call
  (#set! idle "^(std::)?(f?printf|f?puts|perror|fflush)[(]|^\\w*(LOG|DEBUG|TRACE|UNUSED)\\w*[(]")
  (#set! sleep "^(\\w+::)*(u|nano)?[sS]leep(_for)?[(]")
  (#set! clamp "(?i)^(std::)?f?((max|min)[(]([-\\d.]+,|.*,[-\\d.]+[)]$)|l?abs[(])")
  (#set! unique "^std::unique[(]")
  (#set! match "^(std::)?(strn?(case)?cmp|memcmp|strstr)[(]|[.](starts_with|ends_with|compare)[(]")
  (#set! raise "^(std::)?(abort|terminate)[(]|^(std::)?exit[(](?!0|EXIT_SUCCESS)|^\\w*THROW[(]")
  (#set! assertion "^(assert\\w*|static_assert|\\w*(ASSERT|EXPECT|CHECK|REQUIRE)\\w*|ck_assert\\w*)[(]")
  (#set! vacuous "^\\w+[(](1|true)[)]$|[|][|](1|true)[)]$")
  (#set! skip "^(GTEST_SKIP|TEST_IGNORE\\w*|SKIP)[(]")
  (#set! suppression "^_Pragma[(]\"((GCC|clang) diagnostic (ignored|warning)|warning)")
  (#set! silencer "^signal[(]SIG(SEGV|FPE)")
  (#set! patches_runner "^signal[(]SIGABRT")
  (#set! exit "^(std::)?(exit|_exit|_Exit|quick_exit)[(](0|EXIT_SUCCESS)[)]$"))
([(preproc_def) (preproc_function_def) (preproc_call)] @_directive
  (#set! assertions_off "^# ?define ?NDEBUG\\b")
  (#set! patches_runner "^# ?(define|undef) ?(assert|main|abort|exit)\\b")
  (#set! patches_runner.macros "^# ?undef ?(ASSERT|EXPECT|CHECK|TEST)(_[A-Z]{1,6})?\\b")
  (#set! blanket_suppression "^# ?pragma ?(GCC|clang) system_header")
  (#set! suppression "^# ?pragma ?((GCC|clang) diagnostic (ignored|warning)|warning)"))
((attribute_specifier) @_attribute (#set! suppression "unused|no_sanitize"))

; Types
((cast_expression) @_cast (#set! loose "^[(](void|[\\w ]+)[*][)](?!\\w*alloc[(])"))
