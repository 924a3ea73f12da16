generatorName: typescript-fetch
inputSpec: ../../../openapi/openapi.json
outputDir: ringway_client
additionalProperties:
  importFileExtension: .js
