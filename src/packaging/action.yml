# A composite action for GitHub Actions; sbx-ci(7) has a workflow that uses it.
name: Set up sbx
description: Builds and caches sbx, puts it on the PATH, and lets it use user namespaces on Ubuntu.
runs:
  using: composite
  steps:
    - id: locate
      shell: bash
      run: sh "$GITHUB_ACTION_PATH/action.sh" locate
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.locate.outputs.prefix }}
        key: ${{ steps.locate.outputs.key }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: sh "$GITHUB_ACTION_PATH/action.sh" build "$INSTALL_PREFIX"
      env:
        INSTALL_PREFIX: ${{ steps.locate.outputs.prefix }}
    # Saved now, and not at the end of the job, when a later step could have changed it.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.locate.outputs.prefix }}
        key: ${{ steps.locate.outputs.key }}
    - shell: bash
      run: sh "$GITHUB_ACTION_PATH/action.sh" activate "$INSTALL_PREFIX"
      env:
        INSTALL_PREFIX: ${{ steps.locate.outputs.prefix }}
