; Beside javascript.scm.
(required_parameter pattern: (identifier) @parameter)
(required_parameter pattern: (_) @preset.name value: (_) @preset.value) @preset
(optional_parameter pattern: (identifier) @parameter)
(public_field_definition name: (_) @definition.name value: (_) @definition.value) @definition
(public_field_definition name: (_) @function.name value: (arrow_function) @function)
[(abstract_class_declaration name: (_) @class.name)
 (interface_declaration name: (_) @class.name)
 (type_alias_declaration name: (_) @class.name)] @class
(call_expression function: (_) @optional.subject "?.") @optional

; Types
(type_annotation) @annotation
((predefined_type) @loose (#eq? @loose "any"))
(non_null_expression) @loose
[(property_signature "?") (public_field_definition "?") (index_signature) (ambient_declaration)]
  @excused
([(variable_declarator type: (_ (predefined_type) @_never))
  (satisfies_expression (predefined_type) @_never)] @assertion
  (#eq? @_never "never"))
((as_expression) @_cast (#set! loose "\\bas (?!const$)"))
