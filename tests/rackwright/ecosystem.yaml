# A second run must change nothing. With "--tags remove" it takes everything away.
- hosts: localhost
  gather_facts: false
  module_defaults:
    group/openstack.cloud.openstack: {cloud: rackwright}
  tasks:
    - openstack.cloud.baremetal_node: &node
        name: by-ansible
        driver: redfish
        driver_info: "{{ bmc }}"
        nics: [{mac: "52:54:00:aa:00:01"}]
        resource_class: metal
      changed_when: false  # It compares the password with its mask.
    - openstack.cloud.host_aggregate: {name: rack-a, availability_zone: east, metadata: {rack: a}, hosts: [h]}
    - openstack.cloud.compute_flavor: {name: gpu.1, vcpus: 2, ram: 1024, disk: 10, extra_specs: {"resources:PGPU": "1"}}
    - openstack.cloud.server:
        name: train
        image: lease
        flavor: gpu.1
        availability_zone: east
        metadata: {team: vision}
        auto_ip: false
        wait: false  # Waiting, it would delete a server that gets no address.
    - openstack.cloud.server_info: {name: train}
      register: found
      until: found.servers[0].status == 'ACTIVE'
      retries: 60
      delay: 1

    - tags: [remove, never]
      block:
        - openstack.cloud.server: {name: train, state: absent}
        - openstack.cloud.compute_flavor: {name: gpu.1, state: absent}
        - openstack.cloud.host_aggregate: {name: rack-a, state: absent}
        - openstack.cloud.baremetal_node: {<<: *node, state: absent}
