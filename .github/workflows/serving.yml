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
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Fetch the official image
        run: docker pull tensorflow/serving:2.20.0
      - name: Run the contract and the deployment files against it
        run: tools/test tests/serving/test_contract.py tests/serving/test_deployment.py
        env:
          TFMODELS_TEST_SERVER: docker
