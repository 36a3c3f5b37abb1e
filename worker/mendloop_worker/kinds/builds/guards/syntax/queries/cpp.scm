; Beside c.scm.
(condition_clause) @group
[(class_specifier name: (_) @class.name body: (_)) (struct_specifier name: (_) @class.name body: (_))]
  @class
(lambda_expression body: (_) @function.body) @function
(optional_parameter_declaration declarator: (_) @preset.name default_value: (_) @preset.value) @preset
(raw_string_literal) @string
(static_assert_declaration) @assertion
((binary_expression) @operation (#set! idle "^[(]*(std::)?(cout|cerr|clog)<<"))
((call_expression) @call (#set! loose "^(reinterpret|const)_cast<"))
((attribute_declaration) @_attribute (#set! suppression "maybe_unused"))

; Errors
((throw_statement) @raise (#set! stub "(?i)\"(not (yet )?implemented|todo|unimplemented|stub)"))
(try_statement body: (_) @handler.tried (catch_clause body: (_) @handler.body) @handler)
(catch_clause parameters: (_ (parameter_declaration type: (_) @handler.type))) @handler
(catch_clause parameters: (_ (parameter_declaration declarator: (_) @handler.error))) @handler
((catch_clause) @handler (#set! catch_all "^catch[(]([.][.][.]|(const )?std::exception)"))
(call_expression
  function: (field_expression argument: (_) @default.subject field: (_) @_method)
  arguments: (_ (_) @default.value)
  (#eq? @_method "value_or")) @default
