- id: retinue-check
  name: generated code is up to date
  description: Runs `retinue generate --check` with the Retinue that you generate with.
  entry: integrations/pre-commit
  language: script
  pass_filenames: false
  always_run: true
