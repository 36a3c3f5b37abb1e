type: object
required: [Name, Address]
additionalProperties: false
properties:
  Name: {type: string, minLength: 1, maxLength: 35}
  Phone:
    type: object
    required: [Number]
    properties:
      Number: {type: string, pattern: "^[0-9]{10,15}$"}
  Address:
    type: object
    required: [AddressLine, City, PostalCode, CountryCode]
    properties:
      AddressLine:
        type: array
        maxItems: 3
        items: {type: string, minLength: 1, maxLength: 35}
      City: {type: string, minLength: 1, maxLength: 30}
      StateProvinceCode: {type: string, minLength: 1, maxLength: 5}
      PostalCode: {type: string, minLength: 3, maxLength: 9}
      CountryCode: {enum: [AT, BR, CA, DE, GB, US]}
