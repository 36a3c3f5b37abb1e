; What TypeScript's grammar spells otherwise.
(formal_parameters
  [(identifier) @parameter
   (assignment_pattern left: (identifier) @parameter)
   (rest_pattern (identifier) @parameter)
   (object_pattern (shorthand_property_identifier_pattern) @parameter)])
(field_definition property: (_) @definition.name value: (_) @definition.value) @definition
(call_expression function: (_) @optional.subject optional_chain: (_)) @optional
