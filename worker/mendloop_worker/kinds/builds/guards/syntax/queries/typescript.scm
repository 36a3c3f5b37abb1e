; Beside javascript.scm.
(required_parameter pattern: (identifier) @parameter)
(optional_parameter pattern: (identifier) @parameter)
(public_field_definition name: (_) @definition.name value: (_) @definition.value) @definition
(public_field_definition name: (_) @function.name value: (arrow_function) @function)
[(abstract_class_declaration name: (_) @class.name)
 (interface_declaration name: (_) @class.name)
 (type_alias_declaration name: (_) @class.name)] @class

; Types
(type_annotation) @annotation
((predefined_type) @loose (#eq? @loose "any"))
(non_null_expression) @loose
((as_expression) @_cast (#set! loose "\\bas (?!const$)"))
