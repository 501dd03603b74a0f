dpcsVersion: 1.0.0
id: Readings
version: 1.0.0
etlantic:format: etlantic.dpcs/1
etlantic:name: Readings
etlantic:order: [raw, checked, saved]
interface:
  inputs:
  - id: raw
    name: raw
    contractRef: Reading
    purpose: source
    etlantic:asset: raw
    etlantic:incremental:
      kind: watermark
      field: at
      target_field: null
      overlap: null
      descending: false
      keys: []
  outputs:
  - {id: saved, name: saved, contractRef: Reading, purpose: sink, 'etlantic:asset': saved, 'etlantic:inherited': true}
contractReferences:
- {id: Reading, type: odcs, location: data/Reading.odcs.yaml}
- {id: Known, type: dtcs, location: transformations/Known.dtcs.yaml}
steps:
- id: checked
  type: dtcs:transform
  contractRef: Known
  inputs:
  - {id: readings}
  outputs:
  - {id: result}
graph:
  edges: []
dataFlow:
- {from: interface.inputs.raw, to: steps.checked.inputs.readings, dataset: raw.result}
- {from: steps.checked.outputs.result, to: interface.outputs.saved, dataset: checked.result}
