- id: registry-check
  name: Check the tool registry
  description: Validates tools, bindings and credentials. If the repository holds several registries, pass --registry.
  entry: registry-compiler check
  language: python
  # pre-commit does not count deleted files, so `files` alone would skip a commit that only deletes a tool.
  always_run: true
  files: ^registry/
  pass_filenames: false
