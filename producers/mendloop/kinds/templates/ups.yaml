# A UPS shipment, after the limits in UPS's Shipping API. Unlike UPS's own file, it puts the length
# of an address line on the line, where it is checked.
$schema: https://json-schema.org/draft/2020-12/schema
type: object
required: [ShipTo]
properties:
  ShipTo: {$ref: "#/$defs/Party"}
  Shipper:
    $ref: "#/$defs/Party"
    required: [ShipperNumber]
    properties:
      ShipperNumber: {type: string, minLength: 6, maxLength: 6}
  Service:
    type: object
    required: [Code]
    properties:
      Code: {type: string, minLength: 2, maxLength: 2}
      Description: {$ref: "#/$defs/Line"}
  Package:
    anyOf:
      - {$ref: "#/$defs/Package"}
      - {type: array, minItems: 1, items: {$ref: "#/$defs/Package"}}
$defs:
  Line: {type: string, minLength: 1, maxLength: 35}
  Party:
    type: object
    required: [Name, Address]
    properties:
      Name: {$ref: "#/$defs/Line"}
      AttentionName: {$ref: "#/$defs/Line"}
      EMailAddress: {type: string, minLength: 1, maxLength: 50}
      Phone:
        type: object
        required: [Number]
        properties:
          Number: {type: string, minLength: 10, maxLength: 15, pattern: "^[0-9]*$"}
          Extension: {type: string, minLength: 1, maxLength: 4}
      Address:
        type: object
        required: [AddressLine, City, CountryCode]
        properties:
          AddressLine: {type: array, minItems: 1, maxItems: 3, items: {$ref: "#/$defs/Line"}}
          City: {type: string, minLength: 1, maxLength: 30}
          StateProvinceCode: {type: string, minLength: 1, maxLength: 5}
          PostalCode: {type: string, minLength: 1, maxLength: 9}
          CountryCode: {type: string, pattern: "^[A-Z]{2}$"}
  Package:
    type: object
    properties:
      Description: {$ref: "#/$defs/Line"}
      Packaging:
        type: object
        required: [Code]
        properties:
          Code: {type: string, minLength: 2, maxLength: 2}
      PackageWeight:
        type: object
        required: [UnitOfMeasurement, Weight]
        properties:
          UnitOfMeasurement: {$ref: "#/$defs/Unit"}
          Weight: {type: string, minLength: 1, maxLength: 5}
      Dimensions:
        type: object
        required: [UnitOfMeasurement, Length, Width, Height]
        properties:
          UnitOfMeasurement: {$ref: "#/$defs/Unit"}
          Length: {$ref: "#/$defs/Side"}
          Width: {$ref: "#/$defs/Side"}
          Height: {$ref: "#/$defs/Side"}
  Side: {type: string, minLength: 1, maxLength: 3}
  Unit:
    type: object
    required: [Code]
    properties:
      Code: {type: string, minLength: 1, maxLength: 3}
