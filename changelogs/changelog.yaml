---
ancestor: null
releases:
  1.0.0:
    changes:
      release_summary: The first release. ``ansible-doc -l brisk.virt`` lists its modules.
      major_changes:
        - Modules for LXD, Incus, libvirt and Proxmox VE, with check mode and ``--diff``. The target needs no Python.
        - Drop-in replacements for the Python modules, among them ``lxd_container``, ``virt_net`` and ``proxmox_kvm``.
          ``docs/migrating.md`` lists the deliberate differences.
        - One action group for each back end, so that ``module_defaults`` sets the connection once.
        - Binaries for linux/amd64, linux/arm64 and darwin/arm64. Each target receives its binary once and caches it.
      known_issues:
        - A task with ``async`` needs Python on the target, for Ansible's own job wrapper.
        - Windows targets are not supported.
    release_date: '2026-12-25'
  2.0.0:
    changes:
      release_summary: >-
        The collection now covers a machine's whole life, from the server's set-up to inventory, upgrades and backups.
        No task destroys, rewinds or shows anything that it did not ask for. Some tasks that 1.0.0 ran are now refused,
        so read the upgrade steps, and run your playbooks with ``--check`` first. ``docs/safety.md`` has the rules.
      breaking_changes:
        - >-
          A task that deletes or replaces something refuses a blank or null name, id, ``project``, ``remote``, ``url``
          or ``uri``. Write ``default`` for the default project, or leave the option out with ``default(omit, true)``. A
          ``uri`` with a blank host is always refused.
        - >-
          Text that YAML has retyped is refused, such as ``user.ver: 1.10``, ``description: no``, a device's ``mode:
          0660``, a key such as ``22.10:`` and a MAC address without letters in a seed. So is a list or a map where text
          belongs. Quote the value, and check what 1.0.0 stored for it.
        - >-
          With ansible-core 2.19 or later, a whole number that YAML has altered is refused, such as ``12:30``, or ``010``
          outside a mode. Quote it, or write the number that you mean, and check what 1.0.0 stored for it.
        - >-
          A value that an unquoted comma cuts short between braces is refused, as in ``net: {net0: virtio,bridge=vmbr1}``. With ansible-core 2.19 or later, so is text that YAML reads as a time and spells anew. Quote the value, and check what 1.0.0 stored for it.
        - >-
          Spaces around a value in libvirt XML are removed before libvirt gets it, unless the object already has the same ones. XML without them corrects a stored value, and reports a change once. A pool that may hold data and a guest's UEFI variables stay where they are, with a warning that says what to do. If a removal is refused for spaces around ``<name>``, take them out, or give ``name`` without ``xml``.
        - >-
          libvirt XML is refused if it has text between elements, such as a line that starts with ``#``. Such a line used to take effect, so delete the ``#`` to keep the object as it is, or write a comment as ``<!-- -->``.
        - >-
          libvirt XML is refused if it has Latin-1 characters, or a guest's memory of up to 32768 without a unit, unless the object already has that value. Save the file as UTF-8, and give the unit.
        - >-
          ``(hidden)`` and ``********`` as input keep the stored value, and are refused where there is none. To copy
          secrets to a new object, read them with ``reveal: true``.
        - >-
          Results and diffs hide more secrets, among them passwords in libvirt XML, all cloud-init keys, keys such as
          ``user.DB_PASSWORD`` and Proxmox's ``args``. A task that reads one needs ``reveal: true``.
        - >-
          ``lxd_container`` and ``lxd_fleet`` no longer kill an instance that stays in the status Error, unless it is to
          be stopped or absent. They also refuse a shutdown with ``timeout: 0``. Set ``force_stop: true`` to cut the
          power.
        - >-
          A null option in an entry of ``lxd_fleet`` takes the value of ``defaults``. To override a default, give the
          entry a value.
        - >-
          An edit of an instance or a profile is refused if it would shrink a block root disk, give a root disk another
          pool, or erase a TPM's keys. Give at least the present size, move the instance with the client, or give the
          ``tpm`` device as null.
        - >-
          ``lxd_container`` with ``state: absent`` refuses an instance of another ``type`` than the task gives. Correct
          ``type``, or leave it out.
        - >-
          An ``lxd_*`` task fails if LXD is installed but down, and no longer turns to Incus; the same holds the other
          way round. Start the daemon, or set ``url``.
        - >-
          ``lxd_storage_pool`` refuses to delete a pool whose folder holds other files, and to create one on other data.
          Move the files away first, or set ``source.wipe`` for a device.
        - >-
          ``lxd_storage_pool`` and ``lxd_storage_volume`` refuse a ``size`` below the true size of the loop file or
          block volume. Give at least the size that the message names.
        - >-
          A pool or volume that an instance mounts by its path, a bridge with another program's ports, and a profile
          that an image names are not deleted. Detach the users first, or set ``force: true``.
        - >-
          ``lxd_image`` refuses a deletion whose ``aliases`` mean another image than its other options. Drop the option
          that is wrong.
        - >-
          ``lxd_image`` refuses to make an image public if the server has recorded its source with credentials. Bring it
          in from a file or by ``source.fingerprint``, or leave it private.
        - >-
          ``virt_volume`` refuses to delete or wipe what a guest or any overlay uses, to grow a backing image, and to
          copy or overlay the disk of a running guest. Remove or stop the users in an earlier task, or set ``force:
          true``.
        - >-
          ``virt_volume`` refuses a bare ``capacity`` under 1 MiB. Add a unit, as in ``20G``.
        - >-
          ``virt_volume`` refuses to make a raw volume under a name such as ``x.qcow2``, and to upload a compressed
          file, an archive or an error page. Give ``format: qcow2``, unpack the file, or set ``format: raw``.
        - >-
          ``virt_volume`` refuses to rewrite a seed disk that holds files which the task cannot make. Choose another
          name, or delete the volume first.
        - >-
          ``virt_pool`` refuses to stop, remove, move or delete a pool that guests or other pools need. Remove those
          first, or set ``force: true``.
        - >-
          ``virt_pool`` formats a new pool's device unasked only if it can see that the device is blank. Otherwise set
          ``mode: no_overwrite`` or ``mode: overwrite``.
        - >-
          ``virt_net`` refuses to stop or remove a network, or a portgroup, that guests use. Remove those first, or set
          ``force: true``.
        - >-
          ``virt`` does not point a disk back at an older image, or open a qcow2 image as raw. Name the present image
          and its format in the XML, or add the flag ``repoint_disks``.
        - >-
          ``virt`` keeps a console's password when the XML leaves it out. To remove it, remove the ``<graphics>`` device
          in one task and add it in the next.
        - >-
          ``virt`` keeps an emulated TPM's state when it undefines a guest, and refuses where libvirt would delete it
          anyway. Add the flag ``tpm`` to delete it.
        - >-
          ``virt`` refuses ``delete_volumes`` for a guest with UEFI variables, before it deletes anything. Add the flag
          ``nvram`` or ``keep_nvram``.
        - >-
          The libvirt modules refuse to remove an object whose name, UUID or key is not the one in ``xml``. Make them
          agree, or leave ``xml`` out.
        - >-
          The Proxmox modules refuse an id beside the name of another VM, and a clone onto the ``newid`` of another VM.
          Correct the one that is wrong, or leave it out. Rename a VM in a task of its own with ``update: true``.
        - >-
          The Proxmox modules refuse to destroy, move or roll back a volume that another guest has attached. Detach it
          there first, or set ``force: true``.
        - >-
          An object that a crash left half made no longer counts as present, on any back end, and no guest is started on
          an unfinished volume. Where a task cannot make it again, it fails. Delete the object, or remove its mark as
          the message says.
        - >-
          The address wait of ``lxd_container`` and ``lxd_fleet`` waits for a NIC's ``ipv4.address``, and fails if the
          guest keeps another. Use ``state: restarted`` when you pin a new address.
        - >-
          On LXD, ``images:`` and the ``ubuntu`` names always mean the public servers, as they do in a current ``lxc``.
          Give a mirror a remote of another name.
        - >-
          ``proxmox_kvm`` grows an imported disk to the ``size=`` beside its ``import-from``. Leave ``size=`` out to
          keep the image's size.
        - >-
          A ``virt`` task with a ``state`` and ``xml`` attaches new disks and interfaces to a running guest, and raises
          its memory and processors. Set ``live: none`` to only store the definition.
        - >-
          ``wait_for_ip`` of ``virt`` also takes an address from the guest agent or the ARP table, so it works for
          bridged guests. Set ``ip_source: lease`` to go by leases alone.
        - >-
          ``virt_net`` restarts an unused network in place of 20 or more live updates, and with ``restart: always`` a
          used one too. Set ``restart: never`` to keep the updates.
        - >-
          A task with ``become`` sends its arguments through sudo's standard input. If sudo records that with
          ``log_input``, set the variable ``brisk_virt_pipelining: false``.
        - >-
          A new LXD or Incus instance without ``profiles`` gets those of its local image, as it does with the clients.
          Give ``profiles: [default]`` to override them.
        - >-
          Names, paths and other one-line values lose a trailing line break and a byte order mark, so a task can no
          longer address an object whose name ends in a line break. Rename such an object on the server. Passwords and
          free text stay as they are.
      major_changes:
        - >-
          The modules ``virt_fleet`` and ``proxmox_fleet`` manage a whole host or cluster in one task. ``lxd_fleet``
          also manages projects, pools, networks, ACLs, forwards, images, profiles and volumes.
        - >-
          A fleet finds its order from its options, and takes ``state``, ``serial``, ``name`` and ``prune``.
          ``docs/fleets.md`` describes them.
        - >-
          The modules ``lxd_export``, ``incus_export``, ``virt_export`` and ``proxmox_export`` describe a live server as
          a fleet. The playbook ``brisk.virt.export`` writes that to a file.
        - >-
          The modules ``proxmox``, ``proxmox_template``, ``proxmox_pool``, ``proxmox_pool_member``, ``proxmox_backup``,
          ``proxmox_node_info``, ``proxmox_storage_info``, ``proxmox_storage_contents_info`` and ``proxmox_snap_info``
          are drop-ins for those of community.proxmox.
        - >-
          ``virt`` makes a guest, its disks and its seed from a ``spec``, and changes a running guest. The modules
          ``virt_snapshot`` and ``virt_info`` are new.
        - >-
          ``lxd_container`` upgrades an instance to another image with ``rebuild``, and restarts it for a setting with
          ``restart``.
        - >-
          The modules ``lxd_server``, ``lxd_certificate``, ``lxd_network_acl``, ``lxd_network_forward`` and
          ``lxd_backup`` are new, each with its ``incus_`` twin.
        - >-
          The inventory plugins ``lxd``, ``incus``, ``libvirt`` and ``proxmox`` are drop-ins for their Python namesakes.
        - >-
          The connection plugins ``lxd`` and ``incus``, and the modules ``lxd_file`` and ``lxd_exec`` with their twins,
          work inside an instance through the API.
        - >-
          A ``url`` such as ``ssh://USER@HOST`` reaches an LXD or Incus daemon through your own ssh.
      security_fixes:
        - >-
          ``lxd_image`` stored the credentials of ``source.server`` in the image property ``brisk.sources``, which
          anybody can read on a public image. The next ``lxd_image`` task with ``state: present`` in that project
          removes them. Change any credentials that you used this way.
        - >-
          At ``-vvv``, ``invocation`` showed secrets inside XML, dictionaries and URLs.
        - >-
          At ``-vvvv``, the ``logs`` of an LXD or Incus task could show the commands that other clients were running in instances, with their environment.
        - >-
          A device's unquoted ``mode: 0660`` was stored as 0432, which anybody may write to. Check the modes of such
          devices.
        - >-
          The variables of a task's ``environment``, such as ``PROXMOX_PASSWORD``, showed in the target's list of
          processes. A pipelined task now sends them on standard input.
      minor_changes:
        - >-
          ``virt`` takes the states ``present`` and ``absent``, and ``virt_volume`` returns ``path``.
        - >-
          A task with ``become`` through sudo takes one remote command, whatever Ansible's ``pipelining`` setting is.
        - >-
          A task on an open SSH connection starts no ``ssh`` client.
        - >-
          ``lxd_container`` and ``lxd_storage_volume`` restore a backup with ``source: {type: backup, path: FILE}``.
        - >-
          ``virt_volume`` downloads a ``url`` with a ``checksum``, takes a base or a source from another pool, and keeps
          the holes of an upload.
        - >-
          ``proxmox_kvm`` takes ``wait_for_ip``, and returns ``ip_address``.
        - >-
          ``lxd_container`` takes ``override_devices``, and returns ``image_outdated`` and ``restart_required``.
        - >-
          ``lxd_snapshot`` also takes a volume. ``lxd_image`` publishes an instance or a snapshot, and sets
          ``profiles``. ``lxd_info`` takes ``all_projects``.
        - >-
          An LXD or Incus task with a ``trust_token`` makes a client certificate if it has none.
        - >-
          Every module has ``reveal``, which shows the secrets in its results and diffs.
        - >-
          The diff of a deletion lists all that goes, such as snapshots, backups, files and volumes.
        - >-
          ``virt_volume`` and ``virt_pool`` see files that were copied into a pool, without a refresh.
        - >-
          ``lxd_profile`` warns of the running instances that take up an edit only when they start again.
        - >-
          The modules work under Mitogen, and are faster there too.
        - >-
          A task on the local connection without ``become`` runs the binary straight from ``~/.ansible/brisk-virt``, which
          is faster.
        - >-
          From ansible-core 2.21, results have ``invocation`` only with ``inject_invocation``, as those of other modules
          do.
        - >-
          ``virt_volume`` takes sizes such as ``10GiB``, and makes qcow2 images of version 3, which can grow after a
          snapshot.
        - >-
          ``proxmox_kvm`` makes a full clone from or to local storage on another node, by a migration.
        - >-
          The Proxmox modules try again when a storage's lock was busy, as it is beside many clones.
        - >-
          The LXD modules take identity tokens, the snap's socket for users, system-wide remotes, and Incus's
          configuration on macOS.
        - >-
          ``lxd_project`` deletes a project that holds only cached images.
        - >-
          ``lxd_container`` warns of another ``type`` or ``target``, and ``lxd_network`` of pinned addresses that a new
          subnet leaves outside.
        - >-
          The libvirt modules accept a daemon's certificate that names the host only as its common name.
        - >-
          Sizes may be written as ``2Gi`` or ``2gib``, a list as ``a, b``, and the ``<name>`` in XML on a line of its
          own.
      deprecated_features:
        - >-
          The commands of ``virt_net`` that write stay until 3.0.0. Use ``state`` in their place.
      bugfixes:
        - >-
          ``virt_volume`` could shrink the disk of a running guest, and delete a base image, when other tools had
          changed the pool.
        - >-
          ``virt_volume`` replaced a volume that had been completed by hand with an empty one.
        - >-
          ``virt`` took a guest back to its base image after an external snapshot.
        - >-
          ``lxd_container`` cut the power to a healthy instance whose monitor was slow to answer.
        - >-
          ``lxd_image`` reset the settings of an image that the server already had.
        - >-
          A write that took longer than ``api_timeout`` was cut off, which left a profile edit half applied. It now has
          ``operation_timeout``.
        - >-
          ``proxmox_kvm`` left an empty VM after a failed restore, and made a second clone when the token's rights came
          from a pool.
        - >-
          ``virt`` reported a change on every run in check mode for XML that libvirt respells, such as a guest agent's
          channel.
        - >-
          ``restart_required`` of ``virt`` was always true with ``firmware='efi'``, and missed a changed
          ``currentMemory`` or processor, an ejected CD and a rewritten seed.
        - >-
          ``virt`` moved disks and controllers to other PCI slots when a device was added, and could not move a guest to
          ``firmware='efi'``.
        - >-
          ``incus_info`` and ``incus_storage_pool_info`` failed on a server without a pool.
        - >-
          On libvirt 12, ``virt_net`` with the name of a host's interface as its bridge had the daemon delete that
          interface.
        - >-
          ``virt_net`` left running guests unplugged when their network was removed and made again.
        - >-
          ``wait_for_ip`` of ``virt`` returned the lease from before a restart, and the address wait of
          ``lxd_container`` failed when the guest rebooted.
        - >-
          ``virt_pool`` took steps after a start that it did not report, and a command that only reads reported a change
          in check mode for a missing object.
        - >-
          ``virt_volume`` left an unfinished volume in an LVM or RBD pool that could not grow or take it.
        - >-
          Check mode passed tasks that were sure to fail, such as a profile losing its root disk, a network on a taken
          subnet, or a disk option that its bus lacks.
        - >-
          ``pending`` of the Proxmox modules lacked the settings of cloud-init, and ``state: restarted`` with ``force``
          left changes pending.
        - >-
          A disk that was imported into a Proxmox template was no base volume, so linked clones failed.
        - >-
          ``proxmox_disk`` left a disk as ``unused0`` when it removed one that was not attached yet.
        - >-
          The Proxmox modules failed or never settled on ``mbps_rd: 0``, ``bps=``, a loosely written boot order and an
          ISO given by its path.
        - >-
          The Proxmox modules sent ``api_otp`` in a form that the server refuses, gave a start too little time, waited
          an hour for a failed HA migration, and hung on a backup share that was down.
        - >-
          ``proxmox_vm_info`` failed as a whole when one guest agent refused.
        - >-
          ``proxmox_kvm`` could not create a VM with ``tags`` if the token's privileges came from a pool.
        - >-
          cloud-init ignored user data that began with a byte order mark.
        - >-
          The Proxmox modules destroyed a volume that only a snapshot of another guest held.
        - >-
          ``proxmox_snap`` with ``unbind`` could leave a container stopped if the task was interrupted during the shutdown. It could also undo another tool's edit of the mount points or the description.
        - >-
          On LXD 5.0.2, a stop or a restart could fail at once with the message that its timeout had passed.
        - >-
          ``restart_required`` of ``virt`` missed memory that another tool had given a running guest.
        - >-
          The first task on a host failed if ``become_flags`` had sudo's ``-i`` or ``-s``, or if ``ssh_config`` had ``RequestTTY force``.
        - >-
          ``virt_volume`` dropped misspelt and misplaced parts of ``xml`` without a warning.
    release_date: '2026-12-31'
