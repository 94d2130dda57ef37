- id: registry-check
  name: Check the tool registry
  description: Validates tools, bindings and credentials. For another folder, set `files` and pass --registry.
  entry: registry-compiler check
  language: python
  files: ^registry/
  pass_filenames: false
