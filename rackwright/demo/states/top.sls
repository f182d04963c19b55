base:
  '*':
    - motd
  'gpu-*':
    - gpu
