---
- name: Predict a pool
  brisk.virt.virt_pool: &pool
    name: lab
    state: active
    autostart: true
    xml: <pool type='dir'><target><path>{{ brisk_dir }}/lab</path></target></pool>
  check_mode: true
  register: predicted
- name: Create it
  brisk.virt.virt_pool: *pool
  register: created
- name: Repeat that
  brisk.virt.virt_pool: *pool
  register: repeated
- name: Gather facts
  brisk.virt.virt_pool:
    command: facts
- name: Copy a file into it behind libvirt's back
  ansible.builtin.copy:
    content: data
    dest: "{{ brisk_dir }}/lab/copied"
    mode: "0600"
- name: Delete it
  brisk.virt.virt_pool:
    name: lab
    state: deleted
  diff: true
  register: deleted
- name: List what is left
  brisk.virt.virt_pool:
    command: list_pools
  register: left
- name: Check the results
  ansible.builtin.assert:
    that:
      - predicted is changed and predicted.actions == created.actions
      - created is changed and repeated is not changed and deleted is changed
      - ansible_facts.libvirt_pools.lab.state == 'active'
      - ansible_facts.libvirt_pools.lab.autostart == 'yes'
      - deleted.diff.before.volumes | list == ['copied']
      - left.list_pools == []
