#!/bin/sh
# usage: systemd.sh COMMAND
# Replaces the guest's PID 1 with systemd, which starts D-Bus, the user manager of uid 1000, and then
# COMMAND as a service.
set -eu

units=/etc/systemd/system
mkdir -p $units/user@.service.d /etc/systemd/system-generators
echo messagebus:x:100:100::/:/bin/false >>/etc/passwd
echo messagebus:x:100: >>/etc/group
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
ln -s ../usr/lib/os-release /etc/os-release
ln -s ../run /var/run

# The guest has no devices to wait for, no PAM configuration, and a slow processor.
for directory in /lib/systemd/system/*.wants; do
    mkdir "$units/${directory##*/}"
    for unit in "$directory"/*; do
        [ "${unit##*/}" = dbus.socket ] || ln -s /dev/null "$units/${directory##*/}/${unit##*/}"
    done
done
for generator in /lib/systemd/system-generators/*; do
    ln -s /dev/null "/etc/systemd/system-generators/${generator##*/}"
done
printf '[Service]\nPAMName=\nEnvironment=XDG_RUNTIME_DIR=/run/user/%%i\n' \
    >$units/user@.service.d/guest.conf

cat >$units/guest.service <<END
[Unit]
Requires=dbus.service user@1000.service
After=dbus.service user@1000.service
FailureAction=poweroff-immediate
[Service]
ExecStart=$1
StandardOutput=file:/dev/console
END
exec /lib/systemd/systemd --unit=guest.service --log-target=console --show-status=error \
    --default-standard-output=null
