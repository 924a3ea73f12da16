generatorName: python
inputSpec: ../../../openapi/openapi.json
outputDir: .
additionalProperties:
  packageName: ringway_client
  generateSourceCodeOnly: true
globalProperties:
  apiDocs: false
  apiTests: false
  modelDocs: false
  modelTests: false
