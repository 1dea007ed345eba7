name: TF Serving

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  contract:
    strategy:
      fail-fast: false
      matrix:
        # The later image probably lacks ICU's data. When it passes, move the pin.
        tag: [pinned, 2.20.0]
    continue-on-error: ${{ matrix.tag != 'pinned' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Fetch the official image, under the name that serve and the Dockerfile use
        run: |
          pinned=$(sed -n 's/^FROM //p' savedmodels/Dockerfile)
          wanted=${pinned%:*}:${TAG/pinned/${pinned#*:}}
          docker pull "$wanted"
          docker tag "$wanted" "$pinned"
        env:
          TAG: ${{ matrix.tag }}
      - name: Train each kind of model and serve it, then run the contract and the deployment files
        run: tools/test tests/serving/test_real_exports.py tests/serving/test_contract.py tests/serving/test_deployment.py
        env:
          TFMODELS_TEST_SERVER: docker
