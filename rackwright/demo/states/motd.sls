{#- A real tree would write under /etc. This one stays inside each simulated host's own folder. #}
{%- set etc = grains['agent_state_dir'] ~ '/etc' %}

motd:
  file.managed:
    - name: {{ (etc ~ '/motd') | json }}
    - contents: {{ grains['id'] }} is managed by Rackwright.
    - makedirs: true
