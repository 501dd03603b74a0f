apiVersion: v3.1.0
kind: DataContract
id: Reading
version: 1.0.0
status: active
schema:
- name: Reading
  logicalType: object
  properties:
  - name: id
    logicalType: integer
    logicalTypeOptions: {format: i64}
    required: true
  - name: at
    logicalType: integer
    logicalTypeOptions: {format: i64}
    required: true
