---
# With -e state=absent, this takes all of it away again, the database's data too.
- name: Build a three-tier application on an empty LXD or Incus server
  hosts: localhost
  gather_facts: false
  vars:
    image_source: images:debian/12 # or set image_file to the path of a tarball
    private_subnet: {ipv4.address: auto, ipv4.nat: true, ipv6.address: none}
  tasks:
    - name: Converge the shop
      brisk.virt.lxd_fleet:
        name: shop
        state: "{{ state | default('present') }}"
        prune: true
        project: shop
        projects:
          shop:
            config: {limits.instances: 10}
        storage_pools:
          default: {driver: dir}
        networks:
          frontend-net:
            config: "{{ private_subnet }}"
          backend-net:
            config: "{{ private_subnet }}"
        images:
          base:
            source: "{{ omit if image_file is defined else image_source }}"
            path: "{{ image_file | default(omit) }}"
        storage_volumes:
          database-data:
            pool: default
            config: {size: 20GiB, snapshots.schedule: "@daily"}
        profiles:
          default:
            devices:
              root: {type: disk, path: /, pool: default}
          webserver:
            config: {limits.cpu: 2, limits.memory: 2GiB, boot.autostart.priority: 10}
          app-server:
            config: {limits.cpu: 4, limits.memory: 8GiB, boot.autostart.priority: 20}
          database:
            config: {limits.cpu: 8, limits.memory: 16GiB, boot.autostart.priority: 30}
        defaults:
          source: base
          config: {boot.autostart: true}
          devices:
            eth0: {type: nic, network: backend-net}
          wait_for_ipv4_addresses: true
          timeout: 120
        instances:
          database-01:
            profiles: [default, database]
            config: {boot.autostart.delay: 10}
            devices:
              data: {type: disk, pool: default, source: database-data, path: /var/lib/postgresql}
          backend-01:
            profiles: [default, app-server]
            after: [database-01]
          frontend-01:
            profiles: [default, webserver]
            after: [backend-01]
            devices:
              eth0: {type: nic, network: frontend-net}
      register: shop

    - name: Show the addresses
      ansible.builtin.debug:
        msg: "{{ dict(shop.instances.keys() | zip(shop.instances.values() | map(attribute='addresses', default={}))) }}"
