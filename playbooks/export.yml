---
# ansible-playbook brisk.virt.export -e server=incus -e dest=shop.yml
# docs/fleets.md describes the variables.
- name: Write a server as a playbook
  hosts: "{{ target | default('localhost') }}"
  gather_facts: false
  vars:
    brisk_options: "{{ options | default({}) | combine({'reveal': reveal | bool} if reveal is defined else {}) }}"
    brisk_reveals: "{{ brisk_options.reveal | default(false) | bool }}"
    # The written task gets the rest of the options, so that it reaches the same server.
    brisk_not_written: [reveal, project, api_password, api_otp, api_token_id, api_token_secret, trust_password, trust_token]
  module_defaults:
    brisk.virt.lxd_export: "{{ brisk_options }}"
    brisk.virt.incus_export: "{{ brisk_options }}"
    brisk.virt.virt_export: "{{ brisk_options }}"
    brisk.virt.proxmox_export: "{{ brisk_options }}"
  tasks:
    - name: Check the variables
      ansible.builtin.assert:
        that:
          - server | default('') in ['lxd', 'incus', 'virt', 'proxmox']
          - dest | default('') | length > 0
        fail_msg: Give -e server=lxd, incus, virt or proxmox, and -e dest=FILE
        quiet: true

    - name: Read the LXD server
      brisk.virt.lxd_export:
      register: brisk_lxd
      no_log: "{{ brisk_reveals }}"
      when: server == 'lxd'

    - name: Read the Incus server
      brisk.virt.incus_export:
      register: brisk_incus
      no_log: "{{ brisk_reveals }}"
      when: server == 'incus'

    - name: Read the libvirt host
      brisk.virt.virt_export:
      register: brisk_virt
      no_log: "{{ brisk_reveals }}"
      when: server == 'virt'

    - name: Read the Proxmox cluster
      brisk.virt.proxmox_export:
      register: brisk_proxmox
      no_log: "{{ brisk_reveals }}"
      when: server == 'proxmox'

    - name: Make a play of it
      ansible.builtin.set_fact:
        brisk_play:
          name: Converge {{ inventory_hostname }}
          hosts: "{{ inventory_hostname }}"
          gather_facts: false
          tasks: "{{ [{'name': 'Converge the fleet', 'brisk.virt.' ~ server ~ '_fleet': connection_options | combine(exported.fleet)}] }}"
      vars:
        connection_options: "{{ brisk_options | dict2items | rejectattr('key', 'in', brisk_not_written) | items2dict }}"
        exported: "{{ {'lxd': brisk_lxd, 'incus': brisk_incus, 'virt': brisk_virt, 'proxmox': brisk_proxmox}[server] }}"
      no_log: "{{ brisk_reveals }}"

    - name: Write the file # noqa: run-once[task]
      ansible.builtin.copy:
        content: "{{ ansible_play_hosts | map('extract', hostvars, 'brisk_play') | list | brisk.virt.to_literal_yaml }}"
        dest: "{{ dest | expanduser | realpath }}"
        mode: "0600"
      delegate_to: localhost
      become: false
      run_once: true
      diff: false
