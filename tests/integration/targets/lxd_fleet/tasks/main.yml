---
- name: Predict a fleet
  brisk.virt.lxd_fleet: &shop
    name: shop
    profiles:
      small: {config: {limits.processes: 200}}
    defaults:
      profiles: [default, small]
      force_stop: true
      source: busybox
      wait_for_ipv4_addresses: true
      timeout: 120
    instances:
      db:
      web: {after: [db], config: {user.tier: 2}}
      spare: {started: false}
  check_mode: true
  register: predicted
- name: Create it
  brisk.virt.lxd_fleet: *shop
  register: created
- name: Repeat
  brisk.virt.lxd_fleet: *shop
  register: repeated
- name: Export the server
  brisk.virt.lxd_export:
  register: exported
- name: Delete it
  brisk.virt.lxd_fleet:
    <<: *shop
    state: absent
  register: deleted
- name: Each instance has a result of its own
  ansible.builtin.assert:
    that:
      - predicted is changed and predicted.actions == created.actions
      - created.instances.web.addresses.eth0 | length == 1
      - created.instances.spare.instance.state == 'stopped'
      - repeated is not changed
      - deleted.instances.db.actions == ['stop', 'delete']
      - deleted.profiles.small.actions == ['delete']
      - exported.fleet.instances.web.config['user.tier'] == '2'
