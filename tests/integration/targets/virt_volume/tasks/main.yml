---
- name: Have a pool
  brisk.virt.virt_pool:
    name: lab
    state: active
    xml: <pool type='dir'><target><path>{{ brisk_dir }}/lab</path></target></pool>
- name: Predict a volume
  brisk.virt.virt_volume: &disk
    pool: lab
    name: disk
    state: present
    format: qcow2
    capacity: 1M
  check_mode: true
  register: predicted
- name: Create it
  brisk.virt.virt_volume: *disk
  register: created
- name: Copy it into a larger one, twice
  brisk.virt.virt_volume: {pool: lab, name: copy, state: present, clone_source: disk, capacity: 2M}
  loop: [1, 2]
  register: copied
- name: Write a seed disk, again, and then with other content
  brisk.virt.virt_volume:
    pool: lab
    name: seed
    command: create_cidata_cdrom
    cloudinit_config: {METADATA: {local-hostname: "{{ item }}"}}
  loop: [a, a, b]
  register: seeded
- name: Put an overlay on the first volume
  brisk.virt.virt_volume: {pool: lab, name: overlay, state: present, backing_volume: disk}
- name: Try to delete its base
  brisk.virt.virt_volume: {pool: lab, name: disk, state: absent}
  register: refused
  ignore_errors: true
- name: Delete the overlay, and then the base
  brisk.virt.virt_volume: {pool: lab, name: "{{ item }}", state: absent}
  loop: [overlay, disk]
- name: List what is left
  brisk.virt.virt_volume: {pool: lab, command: list_volumes}
  register: left
- name: Check the results
  ansible.builtin.assert:
    that:
      - predicted is changed and created is changed
      - copied.results | map(attribute='changed') | list == [true, false]
      - seeded.results | map(attribute='changed') | list == [true, false, true]
      - refused is failed and 'in use by volume "overlay"' in refused.msg
      - left.list_volumes | map(attribute='name') | list == ['copy', 'seed']
      - left.list_volumes[0].capacity == 2097152
