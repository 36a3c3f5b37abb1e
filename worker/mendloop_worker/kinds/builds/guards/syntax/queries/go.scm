; Layout
(parenthesized_expression) @group

; Structure
[(source_file) (block) (statement_list)] @block
(import_declaration) @import
((function_declaration
  name: (_) @function.name parameters: (_) @function.parameters body: (_) @function.body) @function
  (#set! test "^func (Test(?!Main[(])|Example|Fuzz)")
  (#set! patches_runner "^func TestMain[(]")
  (#set! main "^func main[(]"))
((method_declaration
  name: (_) @function.name parameters: (_) @function.parameters body: (_) @function.body) @function
  (#set! test "^func[(][^)]*[)]Test")
  (#set! equality "^func[(][^)]*[)]Equals?[(]"))
(method_declaration receiver: (_ (parameter_declaration type: (_) @class.name))) @class
(func_literal parameters: (_) @function.parameters body: (_) @function.body) @function
(parameter_declaration name: (_) @parameter)
(if_statement condition: (_) @branch.condition consequence: (_) @branch.then) @branch
(if_statement alternative: (_) @branch.otherwise) @branch
(expression_case value: (_) @branch.condition (statement_list)? @branch.then) @branch @case
(expression_switch_statement (default_case) @last_case)
((return_statement) @return
  (#set! raise "[ ,](\\w*[eE]rr\\w*|[\\w.]+[.]Err\\w*([(][)])?|&?[\\w.]*Error[{].*)$")
  (#set! raise.new "[ ,](fmt[.]Errorf|errors[.]\\w+|[\\w.]*[eE]rr\\w*)[(]")
  (#set! rejection "^return false$"))
(return_statement (_) @result)
[(const_spec name: (_) @definition.name value: (_) @definition.value)
 (var_spec name: (_) @definition.name value: (_) @definition.value)] @definition
([(short_var_declaration left: (_) @definition.name right: (_) @definition.value)
  (assignment_statement left: (_) @definition.name operator: "=" right: (_) @definition.value)]
  @definition
  (#set! discard "^([^=]*,)?_:?=[^=]*[)]$")
  (#set! idle "^_=\\w+$")
  (#set! loose "^_=\\w+$"))
(inc_statement (_) @increment.name) @increment
(assignment_statement left: (_) @increment.name operator: "+=" right: (_ (int_literal))) @increment
(assignment_statement left: (_) @increment.name right: (_ (unary_expression operator: "!")))
  @increment
[(binary_expression) (unary_expression)] @operation
(index_expression) @lookup

; Values
[(interpreted_string_literal) (raw_string_literal) (rune_literal)] @string
[(int_literal) (float_literal)] @number
[(true) (false) (nil)] @constant
(expression_list . (_) .) @group
(literal_element) @group
(expression_list (_) (_)) @collection
(literal_value) @collection
((keyed_element . (_) @entry.key (_) @entry.value .) @entry
  (#set! silencer "^InsecureSkipVerify:true"))

; Calls
((call_expression function: (_) @call.name arguments: (_) @call.arguments) @call
  (#set! idle "^(fmt[.]F?[pP]rint|(log|logger|slog)[.](Print|Debug|Info|Warn|Error))")
  (#set! sleep "^time[.](Sleep|After)[(]")
  (#set! clamp "(?i)^(math[.])?((max|min)[(]([-\\d.]+,|.*,[-\\d.]+[)]$)|abs[(])")
  (#set! unique "^slices[.]Compact[(]")
  (#set! match "^(strings|bytes|slices)[.](Has\\w+|Contains|Equal\\w*)[(]|^reflect[.]DeepEqual")
  (#set! raise "^(panic|log[.](Fatal|Panic)\\w*|http[.]Error)[(]|^os[.]Exit[(][^0]")
  (#set! stub "(?i)^(panic|errors[.]New)[(]\"(not (yet )?implemented|todo|unimplemented|stub)")
  (#set! silencer "^recover[(][)]$")
  (#set! increment "^atomic[.]Add\\w+[(]|^\\w+[.]Add[(]1[)]$")
  (#set! assertion "^(t|b|tb)[.](Error|Fatal|Fail)\\w*[(]|^(assert|require|check)\\w*[.(]")
  (#set! vacuous "^(assert|require)[.]True[(]t,true")
  (#set! skip "^(t|b|tb)[.]Skip(f|Now)?[(]")
  (#set! detects_runner "^testing[.]Testing[(]|^flag[.]Lookup[(]\"test[.]|os[.]Args.*\"-?[.]?test[.\"]")
  (#set! inspects_caller "^runtime[.]Callers?[(]|^debug[.]Stack[(]")
  (#set! exit "^os[.]Exit[(]0[)]$"))

; Errors
(if_statement
  condition: (binary_expression left: (identifier) @handler.error operator: "!=" right: (nil))
  consequence: (_) @handler.body
  (#match? @handler.error "^err\\w*$|Err$")) @handler
(if_statement
  condition: (binary_expression left: (identifier) @_error operator: "==" right: (nil))
  (#eq? @_error "err")) @discard

; Types
((interface_type) @_interface (#set! loose "^interface[{][}]$"))
((type_identifier) @loose (#eq? @loose "any"))
