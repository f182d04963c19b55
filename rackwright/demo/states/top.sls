base:
  '*':
    - motd
  'G@rackwright:accelerators:type:GPU':
    - gpu
