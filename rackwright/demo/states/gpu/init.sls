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

driver:
  cmd.run:
    - name: until [ -e driver.loaded ]; do sleep 0.1; done
    - cwd: {{ grains['agent_state_dir'] | json }}
    - creates: {{ (grains['agent_state_dir'] ~ '/driver.loaded') | json }}
    - require:
      - file: gpu-settings

reload-on-change:
  cmd.wait:
    - name: date >> gpu.reloads
    - cwd: {{ etc | json }}
    - watch:
      - file: gpu-settings
