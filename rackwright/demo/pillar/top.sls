base:
  'G@rackwright:aggregates:gpu-pool':
    - gpu
