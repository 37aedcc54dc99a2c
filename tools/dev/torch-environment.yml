# PyTorch for the tests. PyPI's build would bring gigabytes of CUDA libraries.
name: ingot-torch
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytorch-cpu=2.10
  - libblas=*=*openblas
  - torchvision
  - timm=1.0
  - transformers
  - numpy=2
  - pytest=8
