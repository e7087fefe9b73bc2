# From the checkout:  micromamba create -f environment.yml && micromamba activate knnlab
# While it is active, make uses it. Python packages are declared once, in pyproject.toml.
name: knnlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pip
  - make
  - pandoc>=3.9
  - typst-py>=0.15,<0.16
  - pip:
      - -e .[test]
