generatorName: go
inputSpec: ../../../openapi/openapi.json
outputDir: ringway_client
additionalProperties:
  packageName: ringway
  enumClassPrefix: true
  withGoMod: false
  # Otherwise the client fails on any field that a later server adds to an answer.
  disallowAdditionalPropertiesIfNotPresent: false
globalProperties:
  # They import a third-party test library.
  apiTests: false
