{%- set etc = grains['agent_state_dir'] ~ '/etc' %}

include:
  - motd

gpu-settings:
  file.managed:
    - name: {{ (etc ~ '/gpu.conf') | json }}
    - source: salt://gpu/gpu.conf.jinja
    - template: jinja
    - mode: 0640
    - require:
      - file: motd

first-time-setup:
  cmd.run:
    - name: date > gpu.ready
    - cwd: {{ etc | json }}
    - creates: {{ (etc ~ '/gpu.ready') | json }}
    - require:
      - file: gpu-settings

reload-on-change:
  cmd.wait:
    - name: date >> gpu.reloads
    - cwd: {{ etc | json }}
    - watch:
      - file: gpu-settings
