name: Retinue
description: Check generated code, find an API's breaking changes, or sync with it.

inputs:
  command:
    description: "`check` for `generate --check`, `diff` or `sync`."
    default: check
  schema:
    description: For `diff`, the schema's path.
  base:
    description: For `diff`, the commit to compare with. By default, the pull request's base.
    default: ${{ github.event.pull_request.base.sha }}
  arguments:
    description: Further arguments, separated by spaces.
  working-directory:
    description: The folder to run in.
    default: .

runs:
  using: composite
  steps:
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        COMMAND: ${{ inputs.command }}
        SCHEMA: ${{ inputs.schema }}
        BASE: ${{ inputs.base }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: bash "$GITHUB_ACTION_PATH/integrations/action.sh"
