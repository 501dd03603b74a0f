dtcsVersion: 3.0.0
id: Known
name: Known
version: 1.0.0
inputs:
- id: readings
  etlantic:contract: Reading
  schema:
    fields:
    - {name: id, type: integer, nullable: false}
    - {name: at, type: integer, nullable: false}
outputs:
- id: result
  etlantic:contract: Reading
  schema:
    fields:
    - {name: id, type: integer, nullable: false}
    - {name: at, type: integer, nullable: false}
lineage:
  mappings:
  - output: result
    inputs: [readings]
etlantic:definition: pipelines.known
etlantic:plan:
  planIdentity: dtcs.transform-plan/2
  profile: dtcs:profile/portable-relational-kernel/1
  specificationVersion: 3.0.0
  registryVersions: {actions: 3.0.0, functions: 3.0.0, operators: 1.0.0, types: 1.0.0}
  transformation: Known
  inputs:
    readings:
      id: readings
      optional: false
      schema:
        fields:
        - {name: id, nullable: true, type: integer}
        - {name: at, nullable: true, type: integer}
  parameters: {}
  actions:
  - id: a1
    kind:
      action: dtcs:filter
      id: a1
      kind: semanticAction
      parameters:
        predicate:
          kind: binary
          left:
            kind: fieldRef
            span: {end: 0, start: 0}
            target: id
          op: gte
          right:
            kind: literal
            span: {end: 0, start: 0}
            value: {type: integer, value: 0}
          span: {end: 0, start: 0}
      target: readings
    objectRef: semanticActions.a1
  outputs:
    result:
      id: result
      schema:
        fields:
        - {name: id, nullable: true, type: integer}
        - {name: at, nullable: true, type: integer}
  rules: []
  lineage:
  - output: result
    inputs: [readings]
  requirements:
    planIdentity: dtcs.transform-plan/2
    dependencies:
    - {from: readings, reason: fieldRead, to: a1}
    - {from: a1, reason: lineage, to: result}
    regexGrammar: dtcs-regex/1
    formatGrammar: dtcs-format/1
    unicodeVersion: unicode-15.1
    timezoneData: iana-2025b
    randomAlgorithm: xorshift64star/1
    errorMode: fail
  errorMode: fail
  extensions:
    etlantic:portable:
      format: etlantic.portable/1
      inputTypes:
        readings: [bigint, bigint]
      nondeterminism: []
      profiles: ['dtcs:profile/portable-relational-kernel/1']
