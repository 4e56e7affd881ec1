---
- name: Create a fleet
  brisk.virt.virt_fleet: &lab
    name: lab
    pools:
      disks: {xml: "<pool type='dir'><target><path>{{ brisk_dir }}/disks</path></target></pool>"}
    volumes:
      web.qcow2: {pool: disks, format: qcow2, capacity: 8M}
  check_mode: "{{ item == 'check' }}"
  loop: [check, apply, again]
  register: created
- name: Export the host
  brisk.virt.virt_export:
  register: exported
- name: Delete the fleet
  brisk.virt.virt_fleet:
    <<: *lab
    state: absent
  register: deleted
- name: Check the results
  ansible.builtin.assert:
    that:
      - created.results | map(attribute='changed') | list == [true, true, false]
      - created.results[0].actions == created.results[1].actions
      - exported.fleet.volumes['web.qcow2'].format == 'qcow2'
      - deleted.volumes['web.qcow2'].changed and deleted.pools.disks.changed
