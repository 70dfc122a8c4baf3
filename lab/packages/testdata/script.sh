# The life of the package under real dpkg and systemd, inside a guest.
deb=$(echo /srv/*.deb)
site=/var/lib/bootd

# The guest lacks ldconfig and other programs that this package does not need.
dpkg() { command dpkg --force-bad-path "$@" 2>&1; }
unit() { systemctl show --value --property "$1" bootd; }
logged() { until journalctl --unit bootd --output cat | grep -q "$1"; do sleep 0.5; done; }

# As on Ubuntu.
chmod 600 /boot/vmlinuz-*

dpkg --install "$deb"
echo "installed: $(unit ActiveState) $(unit UnitFileState) $(stat -c '%U:%G %a' $site)"

bootd init --interface eth0
cat >$site/bootd.yaml <<EOF
interface: eth0
dhcp: {mode: server, range: 198.18.0.100-198.18.0.199}
cluster: {name: okd, base_domain: example.com}
EOF
systemctl enable --now bootd
# There is no wait here: systemctl has had bootd's word that it is ready.
echo "healthz: $(curl --silent --output /dev/null --write-out '%{http_code}' http://198.18.0.1:8080/healthz)"
pid=$(unit MainPID)
echo "process: $(stat -c %U /proc/"$pid"/task) $(grep CapEff /proc/"$pid"/status)"
grep 'open files' /proc/"$pid"/limits
echo "hosts: $(bootd hosts --json)"
logged 'discovery image'
journalctl --unit bootd --output cat

mac=52:54:00:aa:bb:01
order() {
	case $(bootd show $mac --json) in
	*'to be confirmed'*) echo "order $1: waits" ;;
	*'"order":'*) echo "order $1: stands" ;;
	*) echo "order $1: none" ;;
	esac
}
bootd assign $mac worker
echo "without the token: $(curl --silent --output /dev/null --write-out '%{http_code}' -X POST http://127.0.0.1:8081/api/v1/hosts/$mac/order)"
link=$(bootd dashboard)
echo "with the token: $(curl --silent --output /dev/null --write-out '%{http_code}' --oauth2-bearer "${link#*=}" -X POST http://127.0.0.1:8081/api/v1/hosts/$mac/order)"
echo "runtime directory: $(stat -c '%U %a' /run/bootd) $(ls /run/bootd | grep -c .)"

systemctl stop bootd
cp -a $site/state /tmp/state
chown -R bootd: $site
systemctl start bootd
order "after chown and a restart"

pid=$(unit MainPID)
kill -9 "$pid"
until [ "$(unit MainPID)" != "$pid" ] && [ "$(unit ActiveState)" = active ]; do sleep 0.5; done
order "after kill -9"

pid=$(unit MainPID)
dpkg --install "$deb"
[ "$(unit MainPID)" != "$pid" ]
echo "upgraded: $(unit ActiveState) $(unit UnitFileState)"
order "after the upgrade"
[ "$(bootd dashboard)" = "$link" ]

bootd reinstall $mac --cancel
systemctl stop bootd
cp -a /tmp/state/bootd.db $site/state/bootd.db
systemctl start bootd
order "after a rollback"

dpkg --purge bootd
[ ! -e /usr/bin/bootd ]
[ ! -L /etc/systemd/system/multi-user.target.wants/bootd.service ]
echo "purged: $(unit ActiveState)" "$(ls $site/bootd.yaml)" "$(ls $site/state/bootd.db)"
