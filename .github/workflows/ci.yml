name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      # The repository of the conformance cases and histories, which .ci/run expects in ../shared.
      SUITES: ${{ vars.SUITES_REPOSITORY }}
    steps:
      - uses: actions/checkout@v4
        with:
          path: entail
          persist-credentials: false
      - if: env.SUITES != ''
        uses: actions/checkout@v4
        with:
          repository: ${{ env.SUITES }}
          token: ${{ secrets.SUITES_TOKEN || github.token }}
          path: shared
          persist-credentials: false
      - name: Leave the sanitizers of GCC 12 their address space
        run: sudo sysctl vm.mmap_rnd_bits=28
      - name: Test on Debian 12
        run: |
          if [ -n "$SUITES" ]; then
            checks=.ci/run
          else
            echo "::warning::SUITES_REPOSITORY is not set, so only the tests and the linters run."
            checks="make --keep-going test lint WERROR=ON"
          fi
          docker run --rm --init --env CI --volume "$PWD:/host:ro" debian:12 bash -ec "
            apt-get -qq update
            apt-get -qq install make
            cp -r /host /checkout
            cd /checkout/entail
            $checks"
