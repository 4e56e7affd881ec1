---
- name: Draw a name that no other VM has, so that only this target's VMs are touched
  ansible.builtin.set_fact:
    vm: brisk-test-{{ 999999999999 | random }}

- name: Test, and clean up whatever happens
  block:
    - name: Create a fleet
      brisk.virt.proxmox_fleet: &lab
        defaults: {node: "{{ brisk_node }}", memory: 64}
        vms:
          copy: {name: "{{ vm }}-copy", clone: "{{ vm }}", cores: 2}
          original: {name: "{{ vm }}"}
      check_mode: "{{ item == 'check' }}"
      loop: [check, apply, again]
      register: created

    - name: Export the cluster
      brisk.virt.proxmox_export:
      register: exported

    - name: Check the results
      ansible.builtin.assert:
        that:
          - created.results | map(attribute='changed') | list == [true, true, false]
          - created.results[0].actions == created.results[1].actions
          - exported.fleet.vms[vm ~ '-copy'].cores == 2

  always:
    - name: Remove what the target created
      brisk.virt.proxmox_fleet:
        <<: *lab
        state: absent
